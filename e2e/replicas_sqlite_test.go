package e2e

import (
	"testing"

	"approvalbot/internal/bottest"
)

func TestASecondGatewayOnOneSQLiteStateIsRefused(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	run := g.Bot("run", "--", "touch", "x")
	card := promptFor(t, tg, "touch x")

	bottest.New(t, "").Bot("serve", "--state-dir", g.StateDir).Expect(1, "already running", g.StateDir)

	g.Bot("pending").Expect(0, "touch x")
	tg.Press(tg.User(0), card, "Allow once")
	run.Expect(0)
}

func TestABadDatabaseURLIsAConfigError(t *testing.T) {
	t.Parallel()
	bottest.New(t, `store: {url: "approvalbot.db"}`).Bot("serve").Expect(78, "store.url", "postgres://USER:PASSWORD")
}
