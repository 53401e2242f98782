//go:build realservice

package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"maunium.net/go/mautrix/event"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/matrix/matrixtest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

// twoQuestions are arguments that the question tools of Claude Code, Gemini CLI and OpenCode share.
// Each has its own word for taking several options.
func twoQuestions(kind, several string) string {
	options := func(a, b string) string {
		return `"options":[{"label":"` + a + `","description":"one"},{"label":"` + b + `","description":"other"}]`
	}
	return `{"questions":[{"question":"Which database?","header":"Database",` + kind + `"` + several + `":false,` + options("Postgres", "SQLite") + `},` +
		`{"question":"Which extras?","header":"Extras",` + kind + `"` + several + `":true,` + options("Auth", "Logs") + `}]}`
}

// startTalking starts an agent in a terminal and returns once its first prompt has reached the model.
func (r *agentRun) startTalking() {
	r.sh("git init -qb topic && git -c user.name=Dev -c user.email=dev@example.com commit -q --allow-empty -m Start")
	r.inTerminal()
	r.start()
	r.model.heard.Await(r.t, `"go"`)
}

// message waits for a message in the chat that holds all the texts.
func (r *agentRun) message(texts ...string) adaptertest.Message {
	r.t.Helper()
	return r.tg.Await(r.t, func(m adaptertest.Message) bool {
		for _, text := range texts {
			if !strings.Contains(m.Text, text) {
				return false
			}
		}
		return true
	})
}

// command types a command in the approver's private chat and waits for the bot's answer.
func (r *agentRun) command(text, answer string) {
	r.t.Helper()
	since := r.tg.Mark()
	r.tg.Type(r.tg.User(0), chat.Address{User: r.tg.User(0)}, text)
	_, err := r.tg.Wait(r.t.Context(), since, func(m adaptertest.Message) bool { return strings.Contains(strings.ToLower(m.Text), answer) })
	mustSucceed(r.t, err)
}

func (r *agentRun) answerTwoQuestions(call modelCall) {
	r.t.Helper()
	r.call(call)
	r.tg.Reply(r.tg.User(0), r.message("Which database?", "1 of 2"), "DuckDB, please")
	extras := r.message("Which extras?")
	r.tg.Press(r.tg.User(0), extras, "Auth").AwaitAnswer(r.t)
	r.tg.Press(r.tg.User(0), extras, "Logs").AwaitAnswer(r.t)
	r.tg.Press(r.tg.User(0), extras, "Done")
	r.told("DuckDB, please", "Auth, Logs")
}

// continueTurn replies to the end of a turn, and waits until the model has the words.
func (r *agentRun) continueTurn(words string, texts ...string) {
	r.t.Helper()
	r.tg.Reply(r.tg.User(0), r.message(texts...), words)
	r.model.heard.Await(r.t, regexp.QuoteMeta(words))
}

// endTurnAtDesk ends a turn while nobody has said that they are away, so that the gateway holds it back.
func (r *agentRun) endTurnAtDesk(text string) {
	r.t.Helper()
	r.call(says(text))
	eventually(r.t, "the end of the turn", func() bool {
		page, err := r.Admin.Questions(r.t.Context(), wire.QuestionQuery{Open: true})
		return err == nil && len(page.Items) == 1 && page.Items[0].Kind == approval.KindTurn && page.Items[0].Away == ""
	})
}

// refuseLateReply ends a turn, types the next prompt at the desk, and replies to the old turn all the same.
func (r *agentRun) refuseLateReply() {
	r.t.Helper()
	r.call(says("Anything else?"))
	card := r.message("Anything else?")
	_, err := r.terminal.WriteString("typed at the desk")
	mustSucceed(r.t, err)
	r.pressUntil("\r", func() { r.model.heard.Await(r.t, "typed at the desk") })
	r.tg.Reply(r.tg.User(0), card, "too late")
	r.tg.Await(r.t, func(m adaptertest.Message) bool { return m.ID != card.ID && strings.Contains(m.Text, "moved on") })

	r.command("/stop", "stopped")
	r.call(r.shell("touch stopped"))
	r.expect("stopped", false, "approvalbot stopped")
	if strings.Contains(r.model.heard.String(), "too late") {
		r.t.Error("a late reply reached the model")
	}
}

func TestRealAgentClaudeIsSteeredFromThePhone(t *testing.T) {
	t.Parallel()
	onLoopbackOnly(t, func(t *testing.T) {
		r := prepareAgent(t, realClaude, "")
		claudeIn("plan", "")(r)
		r.startTalking()
		r.answerTwoQuestions(modelCall{"AskUserQuestion", twoQuestions("", "multiSelect")})

		plan := regexp.MustCompile(`/[^ "\\]*/plans/[\w-]+\.md`).FindString(r.model.heard.String())
		r.call(r.write(plan, "1. Rewrite it all"))
		r.expect(plan, true)
		r.call(modelCall{"ExitPlanMode", `{}`})
		r.tg.Reply(r.tg.User(0), r.message("Plan", "1. Rewrite it all"), "smaller, please")
		r.told("smaller, please")
		r.call(r.write(plan, "1. Add one file"))
		r.told()
		r.call(modelCall{"ExitPlanMode", `{}`})
		r.tg.Press(r.tg.User(0), r.message("1. Add one file"), "Approve, accept edits")
		r.told("approved your plan")
		r.call(r.write(r.Path("added"), "a line"))
		r.expect("added", true)

		// This reply wakes the session, and the next continues a turn that is held open.
		r.endTurnAtDesk("Shall I open the PR?")
		r.command("/away", "away")
		r.continueTurn("yes, open it", "Shall I open the PR?", "untracked added", "topic")
		r.call(says("It is open."))
		r.continueTurn("now merge it", "It is open.")
		r.call(modelFails)
		r.continueTurn(retryWords, "Failed", "out of order")
		r.refuseLateReply()
	})
}

func TestRealAgentOpenCodeIsSteeredFromThePhone(t *testing.T) {
	t.Parallel()
	onLoopbackOnly(t, func(t *testing.T) {
		r := prepareAgent(t, realOpenCode, "")
		r.rewrite(".config/opencode/opencode.json", `"permission":"allow"`, `"default_agent":"plan"`)
		r.cmd.Env = append(r.cmd.Env, "OPENCODE_EXPERIMENTAL_PLAN_MODE=1")
		r.startTalking()
		r.answerTwoQuestions(modelCall{"question", twoQuestions("", "multiple")})

		plan := regexp.MustCompile(`/[^ "\\]*/plans/[\w-]+\.md`).FindString(r.model.heard.String())
		r.Write(plan, "1. Rewrite it all")
		r.call(modelCall{"plan_exit", `{}`})
		r.continueTurn("smaller, please", "Plan", "1. Rewrite it all")
		r.told()
		r.call(r.write(r.Path("early"), "a line"))
		r.expect("early", false)
		r.Write(plan, "1. Add one file")
		r.call(modelCall{"plan_exit", `{}`})
		r.tg.Press(r.tg.User(0), r.message("1. Add one file"), "Approve")
		r.told("approved")
		r.call(r.write(r.Path("added"), "a line"))
		r.expect("added", true)

		r.endTurnAtDesk("Shall I open the PR?")
		r.command("/away", "away")
		r.continueTurn("yes, open it", "Shall I open the PR?", "untracked added", sessionTitle)
		r.call(r.write(r.Path("more"), "a line"))
		r.expect("more", true)
		r.call(modelFails)
		r.continueTurn(retryWords, "Failed", "out of order")
		r.refuseLateReply()
	})
}

func TestRealAgentCodexIsSteeredFromThePhone(t *testing.T) {
	t.Parallel()
	onLoopbackOnly(t, func(t *testing.T) {
		r := prepareAgent(t, realCodex, "")
		r.startTalking()
		r.agent.Stdout.Await(t, sessionTitle)
		r.endTurnAtDesk("Shall I open the PR?")
		r.command("/away", "away")
		r.continueTurn("yes, open it", "Shall I open the PR?", sessionTitle)
		r.call(modelCall{"request_user_input", `{"questions":[{"id":"db","header":"Database","question":"Which database?",
			"options":[{"label":"Postgres","description":"one"},{"label":"SQLite","description":"other"}]}]}`})
		r.tg.Press(r.tg.User(0), r.message("Which database?"), "SQLite")
		r.told("Which database? SQLite")
		r.refuseLateReply()
	})
}

func TestRealAgentGeminiIsSteeredFromThePhone(t *testing.T) {
	t.Parallel()
	onLoopbackOnly(t, func(t *testing.T) {
		r := prepareAgent(t, realGemini, "")
		r.cmd.Args = replacing("yolo", "plan")(r.cmd.Args)
		r.startTalking()
		r.command("/away", "away")
		r.answerTwoQuestions(modelCall{"ask_user", twoQuestions(`"type":"choice",`, "multiSelect")})
		r.call(says("Shall I open the PR?"))
		r.continueTurn("yes, open it", "Shall I open the PR?")
		r.call(says("It is open."))
		if card := r.message("It is open."); strings.Contains(card.Text, "Shall I") {
			t.Errorf("the card repeats the turn before:\n%s", card.Text)
		}
		r.continueTurn("now merge it", "It is open.")

		chats, _ := filepath.Glob(r.Home + "/.gemini/tmp/app/chats/*.jsonl")
		session := regexp.MustCompile(`"sessionId":"([^"]+)"`).FindStringSubmatch(r.sh("cat " + strings.Join(chats, " ")))[1]
		r.Write("../.gemini/tmp/app/"+session+"/plans/plan.md", "1. Rewrite it all")
		r.call(modelCall{"exit_plan_mode", `{"plan_filename":"plan.md"}`})
		r.tg.Reply(r.tg.User(0), r.message("1. Rewrite it all"), "smaller, please")
		r.told("smaller, please")

		r.command("/back", "back")
		r.call(modelCall{"ask_user", `{"questions":[{"question":"Squash it?","header":"Merge","type":"yesno"}]}`})
		r.message("Waiting at the desk", "Squash it?")
		r.pressUntil("\r", func() { r.told("Yes") })
	})
}

func TestRealAgentIsSteeredThroughDendrite(t *testing.T) {
	t.Parallel()
	onLoopbackOnly(t, func(t *testing.T) {
		server := matrixtest.StartDendrite(t)
		server.Register(t, "owner")
		owner := server.LogIn(t, "owner")
		r := prepareAgent(t, realClaude, "")
		r.Process.Kill()
		r.Configure("channels: {matrix: " + server.Config(true, owner.ID) + "},")
		r.Serve()
		r.startTalking()
		reply := func(to, text string) *event.Event {
			card := owner.AwaitText(to)
			content := &event.MessageEventContent{MsgType: event.MsgText, Body: text, RelatesTo: (&event.RelatesTo{}).SetReplyTo(card.ID)}
			_, err := owner.Client.SendMessageEvent(t.Context(), card.RoomID, event.EventMessage, content)
			mustSucceed(t, err)
			return card
		}

		r.call(modelCall{"AskUserQuestion", twoQuestions("", "multiSelect")})
		room := reply("Which database?", "2").RoomID
		reply("Which extras?", "1, 2")
		r.told("SQLite", "Auth, Logs")

		owner.Say(room, "!away")
		owner.AwaitText("back")
		r.call(says("Shall I push it?"))
		reply("Shall I push it?", "yes, push it")
		r.model.heard.Await(t, "yes, push it")
		r.call(r.shell("git push origin topic"))
		reply("git push origin topic", "wait for the tests")
		r.told("wait for the tests")
	})
}

func TestRealAgentClaudeTakesNoReplyIntoAClearedConversation(t *testing.T) {
	t.Parallel()
	onLoopbackOnly(t, func(t *testing.T) {
		r := prepareAgent(t, realClaude, "")
		r.startTalking()
		r.endTurnAtDesk("Shall I open the PR?")
		r.command("/away", "away")
		card := r.message("Shall I open the PR?")
		_, err := r.terminal.WriteString("/clear")
		mustSucceed(t, err)
		r.pressUntil("\r", func() { awaitEdit(t, r.tg, card, "Closed") })
		r.tg.Reply(r.tg.User(0), card, "too late")
		r.message("nothing was sent", "ended")

		_, err = r.terminal.WriteString("a new task")
		mustSucceed(t, err)
		r.pressUntil("\r", func() { r.model.heard.Await(t, "a new task") })
		if strings.Contains(r.model.heard.String(), "too late") {
			t.Error("a late reply reached the model")
		}
	})
}

// The real OpenCode leaves a gap between its two idle events only on a busy machine, so they are replayed here.
func TestOpenCodesPluginEndsAFailedTurnOnceItsRunIsOver(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	g.Bot("hook", "install", "opencode").Expect(0)
	g.Write("../.config/opencode/plugins/package.json", `{"type":"module"}`)
	g.Write("replay.mjs", `import { Approvalbot } from "../.config/opencode/plugins/approvalbot.js";
		const messages = () => new Promise(() => console.log("the turn ends"));
		const plugin = await Approvalbot({ client: { session: { messages } }, directory: process.cwd() });
		const send = (type, properties) => (console.log(type), plugin.event({ event: { type, properties } }));
		const message = (time) => send("message.updated", { info: { role: "assistant", sessionID: "s", time } });
		await plugin["chat.message"]({ sessionID: "s" }, { message: {}, parts: [] });
		await message({});
		await send("session.error", { sessionID: "s", error: { name: "APIError" } });
		await send("session.idle", { sessionID: "s" });
		await message({ completed: 1 });
		await send("session.idle", { sessionID: "s" });`)
	node := exec.Command(realtest.Path(t, "conda/bin/node"), "replay.mjs")
	node.Dir, node.Env = g.Work, g.Env
	bottest.Spawn(t, node).Expect(0, "session.idle\nmessage.updated\nsession.idle\nthe turn ends\n")
}
