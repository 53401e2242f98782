package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/internal/bottest"
)

// detach starts a detached run and returns its id.
func detach(g *bottest.Gateway, args ...string) string {
	return strings.TrimSpace(g.Bot(append([]string{"run", "--detach"}, args...)...).Expect(0).Stdout)
}

// untilGo is a command that runs until the file "go" appears, or its folder is gone.
const untilGo = `until [ -e go ] || [ ! -d "$PWD" ]; do sleep 0.05; done`

func TestADetachedRunAndItsWaiterOutlastARestart(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	g.Attach()
	const secret = "ghp_0123456789abcdefghijABCDEFGHIJ012345"
	g.Write("notes", "token "+secret+"\n")
	id := detach(g, "--session", "s", "--shell", "cat notes; echo complaint >&2; exit 4")
	g.Bot("wait", id, "--timeout", "1s").Expect(75, "carries on")
	wait := g.Bot("wait", id)
	g.Process.Kill()
	g.Serve()
	settle(t, g, approval.ID(id), yes)

	if r := wait.Expect(4, "token ", "complaint"); strings.Contains(r.Stdout, secret) {
		t.Errorf("the output is not masked: %s", r.Stdout)
	}
	cursor := strings.Fields(g.Bot("followups", "--session", "s").Expect(0, "Exec finished (id "+id+", exit 4)").Stdout)[0]
	if r := g.Bot("followups", "--session", "s", "--cursor", cursor).Expect(0); r.Stdout != "" {
		t.Errorf("after the last cursor: %s", r.Stdout)
	}
}

func TestADeniedDetachedRunTellsItsSessionAndRunsNothing(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	g.Attach()
	follow := g.Bot("followups", "--session", "s", "--follow", "--json")
	id := detach(g, "--session", "s", "--", "touch", "x")
	settle(t, g, approval.ID(id), no)
	follow.Stdout.Await(t, `"type":"denied","approvalId":"`+id+`".*use staging`)
	g.Bot("wait", id).Expect(77, "use staging")
	g.Bot("wait", detach(g, "--timeout", "1s", "--", "touch", "x", "y")).Expect(75)
	if g.Exists("x") {
		t.Error("the command ran")
	}
}

func TestFollowUpsReachTheOriginTopicUnlessTheyAreKeptBack(t *testing.T) {
	t.Parallel()
	g, telegram := bottest.StartTelegram(t, allowEverything)
	topic := telegram.Thread(0)
	telegram.Type(telegram.User(0), topic, "/pending") // so that the gateway knows the chat
	telegram.Await(t, func(m adaptertest.Message) bool { return m.To == topic })
	origin := []string{"--session", "s", "--channel", "telegram", "--to", string(topic.Room), "--thread", string(topic.Thread)}

	quiet := detach(g, append(origin, "--no-deliver", "--", "true")...)
	g.Bot("wait", quiet).Expect(0)
	id := detach(g, append(origin, "--notify-after", "1ms", "--shell", untilGo+"; echo built")...)
	telegram.Await(t, adaptertest.Containing(topic, "Exec running (id "+id))
	g.Write("go", "")
	if m := telegram.Await(t, adaptertest.Containing(topic, "Exec finished (id "+id)); !strings.Contains(m.Text, "built") {
		t.Errorf("the follow-up lacks the output: %s", m.Text)
	}
	for _, m := range telegram.Messages() {
		if strings.Contains(m.Text, quiet) {
			t.Errorf("--no-deliver sent: %s", m.Text)
		}
	}
	g.Bot("followups", "--session", "s").Expect(0, "Exec finished (id "+quiet)
}

func TestStrictDeliveryNeedsAChatAndBestEffortFallsBackToTheSession(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, allowEverything)
	g.Bot("run", "--detach", "--session", "s", "--deliver", "--", "touch", "x").Expect(64)
	if g.Exists("x") {
		t.Error("the command ran")
	}
	id := detach(g, "--session", "s", "--deliver", "--best-effort-deliver", "--", "true")
	g.Bot("wait", id).Expect(0)
	g.Bot("followups", "--session", "s").Expect(0, "Exec finished (id "+id)
}

func TestWaitEndsWhenTheBackgroundProcessWasKilled(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, allowEverything)
	follow := g.Bot("followups", "--session", "s", "--follow")
	id := detach(g, "--session", "s", "--shell", "kill -KILL $PPID")
	g.Bot("wait", id).Expect(75, "was killed")
	follow.Stdout.Await(t, "was killed")
}

func TestAResultIsKeptWhileTheGatewayIsDown(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, allowEverything)
	if err := syscall.Mkfifo(g.Path("step"), 0o600); err != nil {
		t.Fatal(err)
	}
	id := detach(g, "--shell", "echo started > step; "+untilGo+"; echo done; exit 5")
	if _, err := os.ReadFile(g.Path("step")); err != nil {
		t.Fatal(err)
	}
	g.Process.Kill()
	g.Write("go", "")
	g.Bot("wait", id, "--timeout", "500ms").Expect(69)
	g.Serve()
	g.Bot("wait", id).Expect(5, "done")
}

func TestLongOutputIsCutToItsEnd(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, allowEverything)
	output := g.Bot("wait", detach(g, "--", "seq", "1000000")).Expect(0).Stdout
	if len(output) > 64<<10 || !strings.HasPrefix(output, "[earlier output left out]\n99") || !strings.HasSuffix(output, "\n1000000\n") {
		t.Errorf("got %d bytes starting %.50q", len(output), output)
	}
}
