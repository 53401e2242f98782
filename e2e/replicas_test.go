//go:build realservice

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/msteams/msteamstest"
	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
	"approvalbot/internal/pgtest"
)

// startReplicas returns two gateways on a new server. The first holds the one account, if there is one.
func startReplicas(t *testing.T, members string) (first, second *bottest.Gateway, server *pgtest.Server) {
	t.Helper()
	server = pgtest.New(t)
	members = fmt.Sprintf("store: {url: %q},\n%s", server.Database(), members)
	first = bottest.Start(t, members)
	if strings.Contains(members, "channels:") {
		first.Process.AwaitStderr("account connected")
	}
	return first, bottest.Start(t, members), server
}

func startTelegramReplicas(t *testing.T) (holder, standby *bottest.Gateway, tg *telegramtest.Fake, server *pgtest.Server) {
	t.Helper()
	tg = telegramtest.New(t)
	holder, standby, server = startReplicas(t, fmt.Sprintf("channels: {telegram: %s}", tg.Config(tg.User(0))))
	return holder, standby, tg, server
}

func TestKillingTheHolderMovesTelegramAndTheOldButtonsWork(t *testing.T) {
	t.Parallel()
	holder, standby, tg, _ := startTelegramReplicas(t)
	onHolder, onStandby := holder.Bot("run", "--", "touch", "a"), standby.Bot("run", "--", "touch", "b")
	a, b := promptFor(t, tg, "touch a"), promptFor(t, tg, "touch b")
	if status, err := standby.Admin.Status(t.Context()); err != nil || status.Accounts[0].State != wire.Standby {
		t.Fatalf("the second replica: %+v, %v", status, err)
	}

	holder.Process.Kill()
	tg.Press(tg.User(0), b, "Allow once")
	standby.Process.AwaitStderr("account connected")
	onStandby.Expect(0)
	awaitEdit(t, tg, b, "Allowed once by")

	holder.Serve()
	tg.Press(tg.User(0), a, "Deny")
	onHolder.Expect(77)
	awaitEdit(t, tg, a, "Denied by")
	if holder.Exists("a") || !standby.Exists("b") {
		t.Error("the wrong command ran")
	}
}

func TestACleanStopReleasesTheAccount(t *testing.T) {
	t.Parallel()
	holder, standby, tg, _ := startTelegramReplicas(t)
	run := standby.Bot("run", "--", "touch", "x")
	card := promptFor(t, tg, "touch x")
	holder.Process.Signal(syscall.SIGTERM)
	if log := holder.Process.Expect(0).Stderr; strings.Contains(log, "cannot release") || strings.Contains(log, pgtest.Password) {
		t.Errorf("it logged:\n%s", log)
	}
	tg.Press(tg.User(0), card, "Allow once")
	run.Expect(0)
	if n := len(tg.Messages()); n != 1 {
		t.Errorf("two replicas sent %d messages for one request", n)
	}
}

func TestAPausedHolderSendsNothingWhenItWakes(t *testing.T) {
	t.Parallel()
	holder, standby, tg, _ := startTelegramReplicas(t)
	// The holder is paused with the card in hand, waiting to try again.
	tg.Fail(adaptertest.Fault{Kind: adaptertest.RateLimited, Wait: 3 * time.Second})
	run := standby.Bot("run", "--", "touch", "x")
	holder.Process.AwaitStderr("will be retried")
	holder.Process.Signal(syscall.SIGSTOP)
	// The successor's send hangs, so the card is still owed when the old holder wakes.
	tg.Heal()
	tg.Fail(adaptertest.Fault{Kind: adaptertest.Hang})
	attempts := tg.Attempts() + 1
	standby.Process.AwaitStderr("account connected")
	tg.AwaitAttempts(t, attempts)

	holder.Process.Signal(syscall.SIGCONT)
	holder.Process.AwaitStderr("lease lost")
	if tg.Attempts() != attempts {
		t.Error("the old holder called the platform")
	}
	tg.Heal()
	tg.Press(tg.User(0), promptFor(t, tg, "touch x"), "Allow once")
	run.Expect(0)
}

func TestRequestersWaitThroughAnOutageOfTheDatabase(t *testing.T) {
	t.Parallel()
	holder, standby, tg, server := startTelegramReplicas(t)
	run := standby.Bot("run", "--", "touch", "x")
	card := promptFor(t, tg, "touch x")
	run.AwaitStderr("asked")

	server.Crash()
	tg.Press(tg.User(0), card, "Allow once")
	holder.Process.AwaitStderr("lease lost")
	response, err := http.Get(holder.URL + "/readyz")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable || standby.Exists("x") {
		t.Errorf("with no database: %s, ran: %t", response.Status, standby.Exists("x"))
	}

	server.Start()
	run.Expect(0)
	awaitEdit(t, tg, card, "Allowed once by")
	if strings.Contains(holder.Process.Stderr.String(), pgtest.Password) {
		t.Error("the password is in the log")
	}
}

func TestAStandbyTakesAWebhook(t *testing.T) {
	t.Parallel()
	teams := msteamstest.New(t)
	holder, standby, _ := startReplicas(t, fmt.Sprintf(`channels: {msteams: %s}, approvals: {exec: {enabled: true, mode: "targets", targets: [{channel: "msteams", to: %q}]}}`,
		teams.Config(teams.User(0)), "user:"+teams.User(0)))
	teams.SetGateway(standby.URL)
	run := holder.Bot("run", "--", "touch", "x")
	card := teams.Await(t, adaptertest.Containing(chat.Address{User: teams.User(0)}, "touch x"))
	teams.Press(teams.User(0), card, "Allow once")
	run.Expect(0)
	awaitEdit(t, teams, card, "Allowed once by")
}

func TestAnOperatorOnOneReplicaIsARouteOnTheOther(t *testing.T) {
	t.Parallel()
	first, second, _ := startReplicas(t, `tools: {exec: {askFallback: "full"}}`)
	desk := first.Attach()
	run := second.Bot("run", "--", "touch", "asked")
	if _, err := first.Admin.Decide(t.Context(), desk.Next().ID, wire.Answer{Decision: approval.Deny}); err != nil {
		t.Fatal(err)
	}
	run.Expect(77)
	if second.Exists("asked") {
		t.Error("askFallback ran it while an operator was attached")
	}

	first.Process.Signal(syscall.SIGTERM)
	first.Process.Expect(0)
	second.Bot("run", "--", "touch", "unasked").Expect(0)
}

func TestAFreezeOnOneReplicaHoldsOnTheOther(t *testing.T) {
	t.Parallel()
	first, second, _ := startReplicas(t, "")
	desk := second.Attach()
	second.Bot("run", "--", "touch", "x")
	id := desk.Next().ID
	if _, err := first.Admin.Freeze(t.Context(), "incident"); err != nil {
		t.Fatal(err)
	}
	if outcome, err := second.Admin.Decide(t.Context(), id, wire.Answer{Decision: approval.AllowOnce}); outcome.Applied {
		t.Errorf("allowed during a freeze: %+v, %v", outcome, err)
	}
}
