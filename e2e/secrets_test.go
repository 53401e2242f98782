package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"approvalbot/internal/bottest"
)

func TestASecretReachesTheCommandAndNoChatLogOrExport(t *testing.T) {
	t.Parallel()
	const password = "hunter2hunter2"
	g, tg := bottest.StartTelegram(t, "")
	g.Write("save.sh", "#!/bin/sh\necho \"$@\" > saved\n")
	run := g.Bot("run", "--", "./save.sh", "--password", password, bottest.AdminToken)
	card := promptFor(t, tg, "save.sh")
	tg.Press(tg.User(0), card, "Allow always")
	told := run.Expect(0).Stderr
	if saved, err := os.ReadFile(g.Path("saved")); string(saved) != "--password "+password+" "+bottest.AdminToken+"\n" {
		t.Errorf("the command got %q (%v)", saved, err)
	}
	g.Bot("run", "--", "./save.sh", "--password", password, bottest.AdminToken).Expect(0)
	for place, text := range map[string]string{
		"the card":        card.Text,
		"the closed card": awaitEdit(t, tg, card, "Allowed").Text,
		"the requester":   told,
		"the history":     g.Operator("history", "--json").Expect(0, "save.sh").Stdout,
		"the grants":      g.Operator("grants", "list", "--json").Expect(0, "save.sh").Stdout,
		"the export":      g.Operator("audit", "export").Expect(0, "save.sh").Stdout,
		"the log":         g.Process.Stderr.String(),
	} {
		if strings.Contains(text, password) || strings.Contains(text, bottest.AdminToken) {
			t.Errorf("%s shows a secret:\n%s", place, text)
		}
	}
}

func TestACredentialsValuesReachNeitherTheStoreNorTheChat(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	id := detach(g, "--shell", "cat > .env <<'EOF'\nCOLOUR=opensesame\nEOF\ncat .env")
	card := promptFor(t, tg, "COLOUR=")
	tg.Press(tg.User(0), card, "Allow once")
	g.Bot("wait", id).Expect(0, "COLOUR=***")
	if saved, err := os.ReadFile(g.Path(".env")); string(saved) != "COLOUR=opensesame\n" || strings.Contains(card.Text, "opensesame") {
		t.Errorf("the file holds %q (%v), and the card %q", saved, err, card.Text)
	}
	stores, _ := filepath.Glob(filepath.Join(g.StateDir, "*.db*"))
	for _, store := range stores {
		if data, err := os.ReadFile(store); err != nil || strings.Contains(string(data), "opensesame") {
			t.Errorf("%s holds the value (%v)", store, err)
		}
	}
	if len(stores) == 0 {
		t.Error("there is no store to search")
	}
}
