package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"approvalbot/internal/bottest"
)

// clawClient speaks OpenClaw's protocol as an admin.
type clawClient struct {
	*testing.T
	ws *websocket.Conn
}

func dialAsOpenClaw(t *testing.T, g *bottest.Gateway) clawClient {
	t.Helper()
	ws, _, err := websocket.Dial(t.Context(), g.URL, nil) //nolint:bodyclose // the connection owns it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ws.CloseNow() })
	c := clawClient{t, ws}
	c.send("connect", fmt.Sprintf(`{"minProtocol":4,"maxProtocol":4,"scopes":["operator.admin"],"auth":{"token":%q}}`, bottest.AdminToken))
	c.expect("hello-ok")
	return c
}

func (c clawClient) send(method, params string) {
	c.Helper()
	if err := c.ws.Write(c.Context(), websocket.MessageText, fmt.Appendf(nil, `{"type":"req","id":"1","method":%q,"params":%s}`, method, params)); err != nil {
		c.Fatal(err)
	}
}

// expect reads the next answer, which must hold text.
func (c clawClient) expect(text string) {
	c.Helper()
	for {
		_, frame, err := c.ws.Read(c.Context())
		if err == nil && strings.HasPrefix(string(frame), `{"type":"event"`) {
			continue
		}
		if !strings.Contains(string(frame), text) {
			c.Fatalf("got %s, %v; want %s", frame, err, text)
		}
		return
	}
}

func TestAnOpenClawRequestOutlastsARestartAndIsAnsweredInChat(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	agent := dialAsOpenClaw(t, g)
	agent.send("exec.approval.request", fmt.Sprintf(
		`{"id":"a1","command":"git push","twoPhase":true,"turnSourceChannel":"telegram","turnSourceTo":%q}`, tg.User(0)))
	agent.expect(`"deliveryRoute":"approval-client"`)
	card := promptFor(t, tg, "git push")

	g.Process.Signal(syscall.SIGTERM)
	if _, frame, err := agent.ws.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusServiceRestart {
		t.Fatalf("at the stop: %s, %v", frame, err)
	}
	g.Process.Expect(0)
	g.Serve()

	agent = dialAsOpenClaw(t, g)
	agent.send("exec.approval.waitDecision", `{"id":"a1"}`)
	tg.Press(tg.User(0), card, "Allow once")
	agent.expect(`"decision":"allow-once"`)
	agent.send("approval.get", `{"id":"a1"}`)
	agent.expect(`"resolver":{"kind":"channel","id":"telegram:default"}`)
}

func TestImportWritesAPrivateConfigWhoseAllowlistsHold(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	const secret = "a-literal-that-no-report-shows"
	g.Write(filepath.Join(g.Home, ".openclaw/openclaw.json"), `{
		gateway: { port: 18789, auth: { mode: "token", token: "`+secret+`" } },
		models: { apiKey: "`+secret+`" },
		tools: { exec: { mode: "ask" } },
	}`)
	g.Write(filepath.Join(g.Home, ".openclaw/exec-approvals.json"), `{"version": 1, "socket": {"token": "`+secret+`"},
		"agents": {"*": {"allowlist": [{"pattern": "uname"}]}, "ops": {"allowlist": [{"pattern": "date"}]}}}`)
	read := func() string {
		data, err := os.ReadFile(g.ConfigPath)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}

	before := read()
	g.Bot("import", "openclaw").Expect(64, "--force")
	if read() != before {
		t.Fatal("the config was replaced without --force")
	}
	g.Bot("import", "openclaw", "--force", g.ConfigPath).Expect(64, "OpenClaw's own file")
	g.Bot("import", "openclaw", "--force", "absent.json").Expect(78, "absent.json", "Nothing was imported")
	if read() != before {
		t.Fatal("a failed import changed the config")
	}
	if err := os.Chmod(g.ConfigPath, 0o644); err != nil {
		t.Fatal(err)
	}
	text := g.Bot("import", "openclaw", "--force").Expect(0, "models: not a setting here", "Behaviour will differ")
	data := g.Bot("import", "openclaw", "--force", "--json").Expect(0)
	var report struct{ AllowlistEntries int }
	if err := json.Unmarshal([]byte(data.Stdout), &report); err != nil || report.AllowlistEntries != 2 {
		t.Errorf("the report is %s: %v", data.Stdout, err)
	}
	if all := fmt.Sprint(text, data); strings.Contains(all, secret) {
		t.Errorf("the report shows a secret: %s", all)
	}
	if info, err := os.Stat(g.ConfigPath); err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(read(), secret) {
		t.Errorf("the config is %v, %v:\n%s", info.Mode(), err, read())
	}
	for _, check := range [][3]string{{"main", "uname", "allow"}, {"main", "date", "ask"}, {"ops", "uname", "allow"}, {"ops", "date", "allow"}} {
		if got := g.Bot("check", "--json", "--agent", check[0], check[1]).Wait(); !strings.Contains(got.Stdout, `"verdict": "`+check[2]) {
			t.Errorf("%q: %+v", check, got)
		}
	}
}
