package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/client"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

// teamRules say that each developer answers their own agent, and that production needs two SREs other than the one who asked.
const teamRules = `
	people: { carol: [], dave: [], erin: [] },
	groups: { sre: ["carol", "dave", "erin"] },
	approvals: {
		defaultApprovers: ["requester"],
		rules: [{ name: "production", match: { dirs: ["**/prod"] }, approvers: ["sre"], quorum: 2, barRequester: true }],
	},`

// teammate is a person with a machine and a phone.
type teammate struct {
	*bottest.Gateway
	t    *testing.T
	tg   *telegramtest.Fake
	user approval.UserID
}

func (p teammate) says(text string) { p.tg.Type(p.user, chat.Address{User: p.user}, text) }

func (p teammate) gets(text string) adaptertest.Message {
	p.t.Helper()
	return p.tg.Await(p.t, func(m adaptertest.Message) bool { return m.To.User == p.user && strings.Contains(m.Text, text) })
}

func (p teammate) taps(card adaptertest.Message, label, answer string) {
	p.t.Helper()
	if got := p.tg.Press(p.user, card, label).AwaitAnswer(p.t); !strings.Contains(got, answer) {
		p.t.Fatalf("%s was answered with %q, want %q", label, got, answer)
	}
}

func (p teammate) runsInProduction(file string) *bottest.Process {
	p.Write("prod/.keep", "")
	cmd := p.Command("run", "--", "touch", file)
	cmd.Dir = p.Path("prod")
	return bottest.Spawn(p.t, cmd)
}

func TestATeamFromInvitationToRemoval(t *testing.T) {
	t.Parallel()
	playTeam(t, "")
}

func playTeam(t *testing.T, store string) {
	tg := telegramtest.New(t)
	g := bottest.Start(t, fmt.Sprintf("%s channels: {telegram: %s}, %s", store, tg.Config(tg.User(0)), teamRules))
	tg.AwaitListener(t)
	g.Bot("doctor").Expect(0, "carol is an approver whom no connected chat reaches")

	// The admin works from another machine, which has no store.
	desk := bottest.New(t, "")
	desk.Env = append(desk.Env, client.URLEnv+"="+g.URL)
	desk.Bot("token", "create").Expect(77, client.OperatorTokenEnv)
	users, codes := 0, map[string]string{}
	enrol := func(name string) teammate {
		users++
		p := teammate{bottest.New(t, ""), t, tg, tg.User(users)}
		codes[name] = strings.TrimSpace(desk.Operator("invite", name).Expect(0, "bot join "+g.URL).Stdout)
		p.says(codes[name])
		p.gets("you are " + name)
		p.Write(filepath.Join(p.Home, ".claude", "settings.json"), "{}")
		p.Bot("join", g.URL, codes[name]).Expect(0, "as "+name, "claude: installed")
		return p
	}
	alice, bob, carol, dave, erin := enrol("alice"), enrol("bob"), enrol("carol"), enrol("dave"), enrol("erin")
	if _, err := os.Stat(desk.StateDir); err == nil {
		t.Error("the admin's machine got a store of its own")
	}
	stranger := teammate{bottest.New(t, ""), t, tg, tg.User(9)}
	stranger.says(codes["alice"])
	stranger.gets("wrong, used or expired")
	stranger.Bot("join", g.URL, codes["alice"]).Expect(77, "wrong, used or expired")

	// Each answers their own agent, and a grant is its owner's alone.
	shared := filepath.Join(alice.Work, "mine")
	run := alice.Bot("run", "--agent", "claude", "--", "touch", shared)
	card := alice.gets("touch " + shared)
	bob.taps(card, "Allow once", "not among its approvers")
	bob.Bot("pending").Expect(0, "Nothing")
	alice.taps(card, "Allow always", "Allowed always")
	run.Expect(0)
	alice.Bot("run", "--agent", "claude", "--", "touch", shared).Expect(0)
	same := bob.Command("run", "--agent", "claude", "--", "touch", shared)
	same.Dir = alice.Work
	run = bottest.Spawn(t, same)
	bob.taps(bob.gets("touch "+shared), "Deny", "Denied")
	run.Expect(77)

	// A hook needs no variable to find the gateway.
	hook := callHook(t, bob.Gateway, claudeBash(bob.Gateway, "PreToolUse", "mkdir hooked"), "claude")
	bob.taps(bob.gets("mkdir hooked"), "Allow once", "Allowed")
	hook.Expect(0, "allow")

	// Production needs two SREs, and not the one who asked.
	g.Bot("route", "explain", "--requested-by", "carol", "--dir", "/srv/prod").Expect(0, "dave is a named approver", "2 of dave, erin")
	run = carol.runsInProduction("release")
	card = dave.gets("touch release")
	carol.taps(card, "Allow once", "not among its approvers")
	dave.taps(card, "Allow once", "waiting for erin")
	erin.taps(erin.gets("touch release"), "Allow once", "Allowed")
	run.Expect(0)

	// Dave leaves, with a vote cast, a grant, a request waiting and a console open.
	run = dave.Bot("run", "--", "mkdir", "granted")
	dave.taps(dave.gets("mkdir granted"), "Allow always", "Allowed always")
	run.Expect(0)
	waiting, hotfix := dave.Bot("run", "--", "touch", "waiting"), alice.runsInProduction("hotfix")
	dave.gets("touch waiting")
	card = dave.gets("touch hotfix")
	dave.taps(card, "Allow once", "1 of 2")
	token := strings.TrimSpace(desk.Operator("token", "create", "--scope", "approve", "--person", "dave").Expect(0).Stdout)
	events := openEvents(t, g, token)

	g.Bot("people", "remove", "dave").Expect(0, "2 token(s), 1 grant(s) and 1 waiting request(s)")
	waiting.Expect(77, "revoked")
	_, err := io.Copy(io.Discard, events)
	mustSucceed(t, err)
	if _, err := g.Client(token).List(t.Context(), wire.Query{}); fault.CodeOf(err) != fault.Unauthorized {
		t.Errorf("his token gave %v", err)
	}
	dave.Bot("run", "--", "mkdir", "granted").Expect(77, "revoked")
	dave.taps(card, "Allow once", "removed")
	carol.taps(carol.gets("touch hotfix"), "Allow once", "waiting for erin")
	erin.taps(erin.gets("touch hotfix"), "Allow once", "Allowed")
	hotfix.Expect(0)
	carol.runsInProduction("again").Expect(77, `"production" needs 2 people, and only erin`)
	desk.Operator("people", "list").Expect(0, "removed", "telegram:"+string(alice.user))
	g.Bot("doctor").Expect(0, "dave has been removed", "one of carol, erin")
	g.Bot("audit", "verify").Expect(0)

	for _, m := range tg.Messages() {
		own := m.To.User == alice.user || m.To.User == bob.user
		if m.To.User == tg.User(0) || strings.Contains(m.Text, shared) && !own || strings.Contains(m.Text, "touch release") && m.To.User == carol.user {
			t.Errorf("%s was sent %q", m.To.User, m.Text)
		}
	}
}

// openEvents attaches an operator UI with a token, and returns its stream.
func openEvents(t *testing.T, g *bottest.Gateway, token string) io.Reader {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, g.URL+"/v1/events", nil)
	mustSucceed(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Client{Timeout: bottest.Patience}).Do(request)
	mustSucceed(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func TestOnlyTheGatewaysOwnAddressMeansItsStore(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	token := g.BotWith([]string{client.URLEnv + "=" + g.URL}, "token", "create").Expect(0).Stdout
	_, err := g.Client(token).Tokens(t.Context())
	mustSucceed(t, err)

	other := bottest.Start(t, "")
	for _, command := range [][]string{{"token", "create"}, {"token", "list"}, {"token", "revoke", "x"}, {"invite", "al"}, {"people", "list"}} {
		g.BotWith([]string{client.URLEnv + "=" + other.URL}, command...).Expect(77, "is not here")
	}

	// This machine once ran a gateway at the address where another now answers.
	former := bottest.New(t, "")
	former.Address = other.Address
	former.Configure("")
	former.Token()
	former.Env = append(former.Env, client.URLEnv+"="+other.URL)
	former.Bot("token", "create").Expect(77, "is not here")
	former.Bot("route", "explain").Expect(0, "this machine's config")
	other.Process.Kill()
	other.BotWith([]string{client.URLEnv + "=" + other.URL}, "token", "create").Expect(0)
}

func TestRevokingATokenEndsItsWaitAndDenyAllEndsTheRest(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk, token := g.Attach(), g.Token("--agent", "ci", "--name", "ci")
	revoked := g.BotWith([]string{client.URLEnv + "=" + g.URL, client.TokenEnv + "=" + token}, "run", "--", "touch", "a")
	request := desk.Next()
	runaway, calm := g.Bot("run", "--agent", "runaway", "--", "touch", "b"), g.Bot("run", "--agent", "calm", "--", "touch", "c")
	desk.Next()
	desk.Next()

	g.Bot("token", "revoke", "ci").Expect(0)
	revoked.Expect(77, "revoked")
	g.Operator("approve", string(request.ID), "allow-always").Expect(1, "Cancelled", "token was revoked")

	g.Operator("deny", "--agent", "calm").Expect(64, "--all")
	g.Operator("deny", "--all", "--agent", "runaway", "--reason", "slow down").Expect(0, "Denied 1 ")
	runaway.Expect(77, "slow down")
	g.Operator("deny", "--all").Expect(0, "Denied 1 ")
	calm.Expect(77)
}

func TestALinkOrAWorktreeHasTheApproversOfItsProject(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, teamRules)
	g.Write("prod/.git/worktrees/fix/commondir", "../..\n")
	g.Write("prod/.git/worktrees/fix/gitdir", g.Path("fix/.git")+"\n")
	g.Write("fix/.git", "gitdir: "+g.Path("prod/.git/worktrees/fix")+"\n")
	mustSucceed(t, os.Symlink("prod", g.Path("current")))
	g.Serve()
	for _, dir := range []string{"current", "fix"} {
		g.Bot("route", "explain", "--requested-by", "carol", "--dir", dir).Expect(0, "production: 2 of dave, erin")
		ask := g.Command("ask", "--requested-by", "carol", "--title", "Deploy?")
		ask.Dir, ask.Env = g.Path(dir), append(ask.Env, "PWD="+g.Path(dir))
		bottest.Spawn(t, ask).Expect(77, "no chat or console reaches dave, erin")
	}
}
