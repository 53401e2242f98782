//go:build realservice && goolm

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"approvalbot/adapters/matrix/matrixtest"
)

func TestAnEncryptedMatrixApprovalSurvivesSetUpAndARestart(t *testing.T) {
	t.Parallel()
	server := matrixtest.StartDendrite(t)
	server.Register(t, "owner")
	owner, g := server.LogIn(t, "owner"), freshMachine(t)

	process := g.Bot("init", "--channel", "matrix", "--token", matrixtest.Password, "--set", "userId="+string(matrixtest.Bot), "--set", "homeserver="+server.URL)
	code := process.Stdout.Await(t, codeLine)[1]
	room := owner.Host(true, true)
	owner.Say(room, code)
	process.Expect(0, "Sent a test card")
	owner.AwaitText("Test card")

	serveOnFreePort(t, g)
	run := g.Bot("run", "--", "touch", "first")
	card := owner.AwaitText("touch first")
	if !card.Mautrix.WasEncrypted || card.RoomID != room {
		t.Fatalf("the card is in %s, encrypted: %t", card.RoomID, card.Mautrix.WasEncrypted)
	}
	eventually(t, "the card to be recorded", func() bool { return strings.Contains(g.Bot("pending", "--json").Expect(0).Stdout, `"sent"`) })
	g.Bot("doctor").Expect(0, "logged in as "+string(matrixtest.Bot))

	g.Process.Kill()
	owner.React(card, "✅")
	g.Serve()
	run.Expect(0)
	if !g.Exists("first") {
		t.Error("the command did not run")
	}
	if edit := owner.AwaitText("Allowed once"); !edit.Mautrix.WasEncrypted {
		t.Error("the closing was not encrypted")
	}

	run = g.Bot("run", "--", "touch", "second")
	id := regexp.MustCompile(`!approve (\w+)`).FindStringSubmatch(owner.AwaitText("touch second").Content.AsMessage().Body)[1]
	owner.Say(room, "!approve "+id+" deny use staging")
	run.Expect(77, "use staging")
}
