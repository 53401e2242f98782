package e2e

import (
	"os"
	"testing"

	"approvalbot/agents/checkpoint"
	"approvalbot/internal/bottest"
)

func TestUndoListsAsksAndRestores(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	g.Bot("undo").Expect(1, "no checkpoints", "bot sandbox")
	g.Write("src/kept\x1b[2J", "mine")
	project, err := checkpoint.Open(t.Context(), g.StateDir, g.Work)
	if err == nil {
		_, err = project.Take(t.Context(), "start of claude")
	}
	if err != nil {
		t.Fatal(err)
	}
	g.Bot("undo").Expect(0, "Nothing to undo")
	g.Write("src/kept\x1b[2J", "theirs")
	g.Write("added", "")

	g.Bot("undo", "--list").Expect(0, "start of claude")
	g.Bot("undo", "last").Expect(64, "bot undo --list")
	g.Bot("undo", "9").Expect(1, "no checkpoint 9")
	g.Bot("undo").Expect(64, "remove    added", `revert    src/kept\x1B[2J`, "bot undo 1 --yes")
	if !g.Exists("added") {
		t.Fatal("it did not wait to be told")
	}
	g.Bot("undo", "--yes").Expect(0, "bot undo 2")
	if data, _ := os.ReadFile(g.Path("src/kept\x1b[2J")); string(data) != "mine" || g.Exists("added") {
		t.Errorf("the file holds %q", data)
	}
	g.Bot("undo", "2", "--yes").Expect(0)
	if !g.Exists("added") {
		t.Error("the undo was not undone")
	}
}
