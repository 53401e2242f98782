package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

// sessionEvent is an event that is about no tool.
func sessionEvent(g *bottest.Gateway, event, members string) string {
	return withMembers(hookEvent(g, event, "", "null"), members)
}

// openQuestion waits for the open question that holds text.
func openQuestion(t *testing.T, g *bottest.Gateway, text string) (found *approval.Question) {
	t.Helper()
	eventually(t, "a question with "+text, func() bool {
		page, _ := g.Admin.Questions(t.Context(), wire.QuestionQuery{Open: true})
		for _, q := range page.Items {
			if strings.Contains(q.Text, text) {
				found = q
			}
		}
		return found != nil
	})
	return found
}

func replyTo(t *testing.T, g *bottest.Gateway, q *approval.Question, reply wire.Reply) (applied bool) {
	t.Helper()
	outcome, err := g.Admin.Reply(t.Context(), q.ID, reply)
	if err != nil {
		t.Fatal(err)
	}
	return outcome.Applied
}

const aQuestion = `{"questions":[{"question":"Which database?","header":"DB","options":[{"label":"Postgres"},{"label":"SQLite"}]}]}`

func TestAnAnswerAtTheDeskClosesAQuestion(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	g.Attach()
	answered := strings.Replace(aQuestion, "{", `{"answers":{"Which database?":"SQLite"},`, 1)
	for _, answerAtDesk := range []func(*bottest.Process){
		func(*bottest.Process) {
			callHook(t, g, hookEvent(g, "PostToolUse", "AskUserQuestion", answered), "claude").Expect(0)
		},
		func(waiting *bottest.Process) { waiting.Signal(syscall.SIGTERM) },
	} {
		waiting := callHook(t, g, hookEvent(g, "PermissionRequest", "AskUserQuestion", aQuestion), "claude")
		q := openQuestion(t, g, "Which database?")
		answerAtDesk(waiting)
		expectSilence(t, waiting)
		if closed, err := g.Admin.GetQuestion(t.Context(), q.ID, 0); err != nil || closed.Cause != approval.AtTerminal {
			t.Errorf("got %+v, %v", closed, err)
		}
	}
}

func TestAnAgentThatCannotRaceSendsANoticeAndLeavesTheDeskFree(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	g.Attach()
	g.Write("../plans/plan.md", "Do it in steps")
	g.Write("../rollout", `{"payload":{"turn_id":"t-1","item":{"type":"Plan","text":"An old plan"}}}`+"\n"+`{"payload":{"turn_id":"t-2","item":{"type":"Plan","text":"A new plan"}}}`)
	g.Env = append(g.Env, "GEMINI_PLANS_DIR="+g.Path("../plans"))
	for _, c := range []struct{ agent, event, text string }{
		{"codex", hookEvent(g, "PreToolUse", "request_user_input", aQuestion), "Which database?"},
		{"codex", hookEvent(g, "PreToolUse", "request_user_input_async", `{"questions":[{"title":"Which port?","options":["80","443"]}]}`), "Which port?"},
		{"codex", sessionEvent(g, "Stop", `"headless":true,"turn_id":"t-2","last_assistant_message":null,"transcript_path":`+jsonText(g.Path("../rollout"))), "A new plan"},
		{"gemini", hookEvent(g, "BeforeTool", "exit_plan_mode", `{"plan_filename":"plan.md"}`), "Do it in steps"},
		{"gemini", sessionEvent(g, "Notification", `"notification_type":"ToolPermission","details":{"type":"exec","command":"make all"}`), "make all"},
		{"gemini", sessionEvent(g, "AfterAgent", `"prompt_response":"[no response text]"`), "without an answer"},
		{"opencode", hookEvent(g, "permission.asked", "bash", `{"command":"make test"}`), "make test"},
	} {
		if got := callHook(t, g, c.event, c.agent).Expect(0).Stdout; strings.Contains(got, "deny") {
			t.Errorf("%s: got %s", c.event, got)
		}
		if q := openQuestion(t, g, c.text); !q.DeskOnly {
			t.Errorf("%s: got %+v", c.event, q)
		}
	}
}

func TestWordsNeverApproveAPlan(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	g.Attach()
	for agent, event := range map[string]string{
		"claude":   hookEvent(g, "PermissionRequest", "ExitPlanMode", `{"plan":"Do it"}`),
		"opencode": hookEvent(g, "question.asked", "plan_exit", `{"plan":"Do it"}`),
	} {
		waiting := callHook(t, g, event, agent)
		replyTo(t, g, openQuestion(t, g, "Do it"), wire.Reply{Text: "Approve"})
		waiting.Expect(0, `"deny"`, "Approve")
	}
	expectSilence(t, callHook(t, g, hookEvent(g, "PermissionRequest", "ExitPlanMode", `{"plan":"`+strings.Repeat("step ", 50_000)+`"}`), "claude"))
	if q := openQuestion(t, g, "only be read at the terminal"); !q.DeskOnly {
		t.Errorf("a plan that was not shown takes an answer: %+v", q)
	}
}

func TestAReplyWakesOnlyTheTurnThatItAnswers(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	prompt := func(id string) {
		expectSilence(t, callHook(t, g, sessionEvent(g, "UserPromptSubmit", `"prompt":"go","prompt_id":"`+id+`"`), "claude"))
	}
	stop := func(id string, args ...string) *bottest.Process {
		event := sessionEvent(g, "Stop", `"last_assistant_message":"end of `+id+`","prompt_id":"`+id+`"`)
		return callHook(t, g, event, append([]string{"claude"}, args...)...)
	}

	prompt("first")
	expectSilence(t, stop("first"))
	waiting := stop("first", "--background")
	q := openQuestion(t, g, "end of first")
	expectSilence(t, callHook(t, g, sessionEvent(g, "Notification", `"notification_type":"idle_prompt"`), "claude"))
	if idle := openQuestion(t, g, "end of first"); q.Away != "" || idle.Away != approval.SeemsAway {
		t.Errorf("the turn was sent as %q, and after the agent's signal as %q", q.Away, idle.Away)
	}
	g.Process.Kill()
	g.Serve()
	replyTo(t, g, q, wire.Reply{Text: "carry on"})
	waiting.Expect(3, "carry on")

	for _, moveOn := range []func(){
		func() { prompt("third") },
		func() { expectSilence(t, callHook(t, g, sessionEvent(g, "SessionEnd", `"reason":"clear"`), "claude")) },
	} {
		prompt("second")
		waiting = stop("second", "--background")
		q = openQuestion(t, g, "end of second")
		moveOn()
		expectSilence(t, waiting)
		if replyTo(t, g, q, wire.Reply{Text: "too late"}) {
			t.Error("a late reply was taken")
		}
	}

	// Nobody waits for a reply in a run without a terminal.
	g.Env = append(g.Env, "CLAUDE_CODE_SESSION_ATTENDED=0")
	expectSilence(t, stop("headless", "--background"))
	if q := openQuestion(t, g, "end of headless"); !q.DeskOnly {
		t.Errorf("got %+v", q)
	}
}

func TestAnEventThatGatesNothingNeverStopsTheAgent(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	for agent, events := range map[string][]string{
		"claude":   {"UserPromptSubmit", "Stop", "StopFailure", "Notification", "SessionEnd", "PostToolUse"},
		"codex":    {"UserPromptSubmit", "Stop", "SessionEnd"},
		"gemini":   {"BeforeAgent", "AfterAgent", "Notification", "SessionEnd"},
		"opencode": {"chat.message", "session.idle", "session.deleted"},
	} {
		for _, event := range events {
			for _, members := range []string{`"prompt":"go"`, `"prompt":7`} {
				expectSilence(t, callHook(t, g, sessionEvent(g, event, members), agent))
			}
		}
	}
	expectSilence(t, callHook(t, g, hookEvent(g, "PermissionRequest", "AskUserQuestion", aQuestion), "claude"))
}

func TestTheEndOfATurnSaysWhatChangedAndRunsNothingOfTheRepositorys(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	sh := func(command string) {
		cmd := exec.Command("/bin/sh", "-ec", command)
		cmd.Dir, cmd.Env = g.Work, g.Env
		bottest.Spawn(t, cmd).Expect(0)
	}
	sh(`git init -q; git config user.name Dev; git config user.email dev@example.com
		echo 1 | tee committed edited same; echo '* filter=f diff=f' > .gitattributes; git add .; git commit -qm Start`)
	expectSilence(t, callHook(t, g, sessionEvent(g, "chat.message", `"prompt":"go"`), "opencode"))
	sh(`echo 2 > committed; git commit -qam 'Count to two'; echo 3 | tee edited new; touch -t 200101010000 same
		for key in filter.f.clean filter.f.process diff.f.textconv diff.external core.fsmonitor; do git config $key 'touch ran'; done
		git config filter.f.required true`)

	expectSilence(t, callHook(t, g, sessionEvent(g, "session.idle", `"headless":true,"last_assistant_message":"done"`), "opencode"))
	got := openQuestion(t, g, "done").Detail
	for _, want := range []string{"Count to two", "committed |", "edited ", "2 files changed", "untracked new"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
	if g.Exists("ran") {
		t.Error("git ran a program from the repository's config")
	}
}
