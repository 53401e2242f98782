//go:build realservice && goolm

package e2e

import (
	"testing"

	"approvalbot/adapters/matrix/matrixtest"
)

func TestAnEncryptedMatrixRoomMovesWithItsKeys(t *testing.T) {
	t.Parallel()
	homeserver := matrixtest.StartDendrite(t)
	homeserver.Register(t, "approver")
	approver := homeserver.LogIn(t, "approver")
	holder, standby, _ := startReplicas(t, "channels: {matrix: "+homeserver.Config(true, approver.ID)+"}")
	run := standby.Bot("run", "--", "touch", "x")
	card := approver.AwaitText("touch x")
	if !card.Mautrix.WasEncrypted {
		t.Fatal("the card is in clear")
	}
	id := run.AwaitStderr(`; id (\w+),`)[1]

	// Encrypted for the device while no replica is listening.
	holder.Process.Kill()
	approver.Say(card.RoomID, "!approve "+id+" allow-once")
	run.Expect(0)
	if closing := approver.AwaitText("Allowed once"); !closing.Mautrix.WasEncrypted {
		t.Error("the new holder wrote in clear")
	}
}
