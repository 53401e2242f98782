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

func TestASecretThatARunWasGivenIsHiddenInItsOutput(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	g.Write("login.sh", "#!/bin/sh\necho \"$3 tried $2 and $DB_PASSWORD\"\n")
	id := detach(g, "--env", "DB_PASSWORD=opensesame", "--", "./login.sh", "--password", "swordfish", "someone")
	tg.Press(tg.User(0), promptFor(t, tg, "login.sh"), "Allow once")
	g.Bot("wait", id).Expect(0, "someone tried *** and ***")
}

func TestACredentialThatARunReadsThroughALinkIsHidden(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	g.Write(".env", "COLOUR=plum\n")
	if err := os.Symlink(".env", g.Path("settings")); err != nil {
		t.Fatal(err)
	}
	id := detach(g, "--", "cat", "settings")
	tg.Press(tg.User(0), promptFor(t, tg, "cat settings"), "Allow once")
	g.Bot("wait", id).Expect(0, "COLOUR=***")
}

func TestWhatAHookSaysAroundACallIsMaskedToo(t *testing.T) {
	t.Parallel()
	const secret = "Zq7xW2mk9"
	g, tg := bottest.StartTelegram(t, "")
	g.Write("key.go", "const key = `-----BEGIN RSA PRIVATE KEY-----\n"+strings.Repeat(strings.Repeat(secret, 7)+"\n", 9)+"-----END RSA PRIVATE KEY-----`\nvar x = 1\n")
	if err := os.Symlink(".env", g.Path("link")); err != nil {
		t.Fatal(err)
	}
	expectSilence(t, callHook(t, g, sessionEvent(g, "UserPromptSubmit", `"prompt":"Log in. The password is `+secret+`."`), "claude"))
	for _, c := range []struct{ tool, input, shows string }{
		{"Edit", `{"file_path":"key.go","old_string":"x = 1","new_string":"x = 2"}`, " ***\n -----END"},
		{"Write", `{"file_path":"a.js","content":"const token = ` + "`" + secret + "`" + `;"}`, "const token"},
		{"mcp__ci__set", `{"env":[{"name":"API_TOKEN","value":"` + secret + `"}],"password":["` + secret + `"]}`, "API_TOKEN"},
		{"mcp__files__save", `{"path":"link","body":"COLOUR=` + secret + `","ghp_0123456789` + secret + `":1}`, "COLOUR=***"},
	} {
		callHook(t, g, hookEvent(g, "PreToolUse", c.tool, c.input), "claude")
		promptFor(t, tg, c.shows)
	}
	end := sessionEvent(g, "session.idle", `"headless":true,"last_assistant_message":"Done. **Password:** `+secret+`\n.env:1:COLOUR=`+secret+`"`)
	expectSilence(t, callHook(t, g, end, "opencode"))
	openQuestion(t, g, "Done.")

	stores, _ := filepath.Glob(filepath.Join(g.StateDir, "*.db*"))
	for _, store := range stores {
		if data, err := os.ReadFile(store); err != nil || strings.Contains(string(data), secret) {
			t.Errorf("%s holds the secret (%v)", store, err)
		}
	}
	if len(stores) == 0 {
		t.Error("there is no store to search")
	}
}
