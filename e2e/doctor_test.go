package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/internal/bottest"
	"approvalbot/internal/doctor"
)

// diagnosis runs bot doctor, and returns the checks of one level.
func diagnosis(t *testing.T, g *bottest.Gateway, status int, level doctor.Level, flags ...string) []doctor.Check {
	t.Helper()
	var report doctor.Report
	out := g.Bot(append([]string{"doctor", "--json"}, flags...)...).Expect(status).Stdout
	if err := json.Unmarshal([]byte(out), &report); err != nil || report.OK != (status == 0) {
		t.Fatalf("%v in:\n%s", err, out)
	}
	for _, c := range report.Checks {
		if (c.Level == doctor.OK) != (c.Fix == "") {
			t.Errorf("every fault, and nothing else, needs a fix: %+v", c)
		}
	}
	return slices.DeleteFunc(report.Checks, func(c doctor.Check) bool { return c.Level != level })
}

func TestDoctorNamesARefusedDirectChatAndTheRequestTakesTheNextRoute(t *testing.T) {
	t.Parallel()
	dc, tg := newFakeChannel(t, "discord"), newFakeChannel(t, "telegram")
	g := bottest.Start(t, fmt.Sprintf("channels: {discord: %s, telegram: %s}", dc.keys, tg.keys))
	g.Process.AwaitStderr(`(?s)account connected.*account connected`)
	if warnings := diagnosis(t, g, 0, doctor.Warn); len(warnings) > 0 {
		t.Errorf("a sound installation got %+v", warnings)
	}

	dc.Fail(adaptertest.Fault{Kind: adaptertest.Refused, To: dc.dm(0)})
	failed := diagnosis(t, g, 1, doctor.Fail)
	if len(failed) != 1 || failed[0].Name != "discord:default" || !strings.Contains(failed[0].Detail, string(dc.User(0))) || !strings.Contains(failed[0].Detail, "50007") {
		t.Errorf("the failures are %+v", failed)
	}
	if len(dc.Messages())+len(tg.Messages()) > 0 || strings.Contains(g.Process.Stderr.String(), "not connected") {
		t.Error("the check posted something, or disturbed the gateway")
	}

	run := g.Bot("run", "--", "touch", "x")
	tg.Press(tg.User(0), promptFor(t, tg, "touch x"), "Allow once")
	run.Expect(0)
	g.Bot("doctor", "--send").Expect(1, "delivered to telegram:", "not delivered to discord:")
}

func TestDoctorSendsATestCardWithNoGatewayAndLeavesNothingPending(t *testing.T) {
	t.Parallel()
	tg := telegramtest.New(t)
	g := bottest.New(t, "channels: {telegram: "+tg.Config(tg.User(0))+"}")
	g.Bot("doctor", "--send").Expect(0, "not running", "delivered to telegram:"+string(tg.User(0)))
	if cards := tg.Messages(); len(cards) != 1 || len(cards[0].Buttons) > 0 || !strings.Contains(cards[0].Text, "test card") {
		t.Errorf("the chat shows %+v", cards)
	}
}

func TestDoctorExplainsEachFault(t *testing.T) {
	t.Parallel()
	tg := telegramtest.New(t)
	g := bottest.Start(t, "")
	g.Bot("doctor").Expect(0, "no chat is connected", "bot init")
	g.Configure("chanels: {}")
	g.Bot("doctor").Expect(78, `did you mean "channels"`)
	g.Configure("channels: {telegram: " + tg.Config() + "}")
	g.Bot("doctor").Expect(1, "no approvers", "does not have this account", "SIGHUP", "fail  routes: exec requests reach no chat")

	g.Configure("channels: {telegram: " + tg.Config(tg.User(0)) + ", whatsapp: {}}")
	tg.Fail(adaptertest.Fault{Kind: adaptertest.Revoked})
	g.Write(g.Home+"/.claude/settings.json", "{}")
	if err := os.Chmod(g.ConfigPath, 0o644); err != nil {
		t.Fatal(err)
	}
	r := g.Bot("doctor").Expect(1, "telegram:default: cannot log in", "bot link whatsapp", "bot hook install claude", "chmod 600")
	if strings.Contains(r.Stdout, telegramtest.Token) {
		t.Errorf("the token was shown:\n%s", r.Stdout)
	}

	g.Configure("")
	g.Write("file", "")
	g.Bot("doctor", "--state-dir", "file").Expect(1, "fail  store")
}

func TestDoctorFixScaffoldsProfilesAndKeepsComments(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, `// mine
tools: {exec: {safeBins: ["rev", "python3", "wc"]}},
agents: {list: [{id: "a"}, {id: "b", tools: {exec: {safeBins: ["rev", "tac"]}}}]}, // also mine`)
	g.Bot("doctor").Expect(0, "rev has no profile", "tac has no profile", "bot doctor --fix")
	g.Bot("doctor", "--fix").Expect(0, "added tools.exec.safeBinProfiles.rev", "added agents.list.1.tools.exec.safeBinProfiles.tac")
	fixed := configText(t, g)
	if !strings.Contains(fixed, "// mine\n") || !strings.Contains(fixed, "// also mine") || strings.Count(fixed, ": {}") != 2 {
		t.Errorf("the config is:\n%s", fixed)
	}
	if r := g.Bot("doctor", "--fix").Expect(0); configText(t, g) != fixed || strings.Contains(r.Stdout, "profile") {
		t.Errorf("a second run said:\n%s", r.Stdout)
	}
}

func TestRouteExplainShowsWhatTheGatewayThenDoes(t *testing.T) {
	t.Parallel()
	tg := telegramtest.New(t)
	g := bottest.New(t, fmt.Sprintf(`channels: {telegram: %s}, people: {backup: ["telegram:%s"]},
approvals: {
  exec: {enabled: true, mode: "targets", agentFilter: ["ci"], targets: [{channel: "telegram", to: %q}]},
  rules: [{name: "pushes", match: {command: "^git push"}, escalate: {after: "5m", to: ["backup"]}}],
}`, tg.Config(tg.User(0)), tg.User(1), tg.Group(0).Room))

	g.Bot("route", "explain").Expect(0, "telegram:"+string(tg.User(0)), "an approver of exec requests", "approvals.exec", "agentFilter")
	g.Bot("route", "explain", "--shell", "make && git push").Expect(0, "after 5m0s", "a backup approver", "Rule pushes")
	g.Bot("route", "explain", "--channel", "slack", "--to", "C1").Expect(64, "not set up")
	g.Bot("route", "explain", "--kind", "tool").Expect(64, "exec or plugin")

	var explained struct {
		route.Plan
		Answerers []route.Answerer
	}
	out := g.Bot("route", "explain", "--json", "--agent", "ci", "--", "touch", "x").Expect(0).Stdout
	if err := json.Unmarshal([]byte(out), &explained); err != nil || len(explained.Prompts) != 2 || len(explained.Answerers) != 1 || tg.Attempts() > 0 {
		t.Fatalf("%v, after %d sends:\n%s", err, tg.Attempts(), out)
	}
	g.Serve()
	g.Bot("run", "--agent", "ci", "--", "touch", "x")
	for i, want := range []chat.Address{{User: tg.User(0)}, tg.Group(0)} {
		if prompt := explained.Prompts[i]; prompt.Place.Address != want || prompt.Style != approval.Card {
			t.Errorf("prompt %d is %+v", i, prompt)
		}
		tg.Await(t, adaptertest.Containing(want, "touch x"))
	}
}
