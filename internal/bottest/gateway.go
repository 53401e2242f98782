package bottest

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/config"
	"approvalbot/core/store/audit"
	"approvalbot/internal/realtest"
)

// AdminToken is every test gateway's gateway.auth.token.
const AdminToken = "an-admin-token-for-tests-only"

// Gateway is one user's machine: a home, a config, a state folder, and bot serve once it is started.
type Gateway struct {
	// Home holds Work, the empty folder in which commands run.
	Home, Work, StateDir, ConfigPath string
	// Env is the whole environment of every command.
	Env []string

	// Address is the host and port that Configure sets, which no other test can take.
	Address string
	// URL stays the same across restarts. Admin is a client of it.
	URL   string
	Admin *client.Client
	// Process is the latest bot serve. Its Stderr is the log.
	Process *Process

	tb testing.TB
}

// New prepares a machine whose config has the given top-level JSON5 members. It starts nothing.
func New(tb testing.TB, members string) *Gateway {
	tb.Helper()
	home, err := filepath.EvalSymlinks(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	g := &Gateway{tb: tb, Home: home, Work: filepath.Join(home, "app"), StateDir: filepath.Join(home, "state"), ConfigPath: filepath.Join(home, "config.json5")}
	g.Address = realtest.FreeAddress(tb)
	g.Env = []string{"HOME=" + home, "PATH=/usr/bin:/bin", "APPROVALBOT_CONFIG=" + g.ConfigPath, "APPROVALBOT_STATE_DIR=" + g.StateDir}
	if err := os.Mkdir(g.Work, 0o700); err != nil {
		tb.Fatal(err)
	}
	g.Configure(members)
	return g
}

// Start is New and Serve.
func Start(tb testing.TB, members string) *Gateway {
	tb.Helper()
	g := New(tb, members)
	g.Serve()
	return g
}

// StartTelegram is Start with a fake Telegram whose first user is the approver.
func StartTelegram(tb testing.TB, members string) (*Gateway, *telegramtest.Fake) {
	tb.Helper()
	fake := telegramtest.New(tb)
	g := Start(tb, fmt.Sprintf("channels: {telegram: %s},\n%s", fake.Config(fake.User(0)), members))
	fake.AwaitListener(tb)
	return g, fake
}

// Configure rewrites the config, adding the address and the admin token.
func (g *Gateway) Configure(members string) {
	g.tb.Helper()
	g.Write(g.ConfigPath, "{\n"+members+"\n}\n")
	g.set("gateway.listen", g.Address)
	g.set("gateway.auth.token", AdminToken)
}

func (g *Gateway) set(key, value string) {
	g.tb.Helper()
	data, err := os.ReadFile(g.ConfigPath)
	if err == nil {
		data, err = config.Set(data, strings.Split(key, "."), strconv.Quote(value))
	}
	if err != nil {
		g.tb.Fatal(err)
	}
	g.Write(g.ConfigPath, string(data))
}

// Write writes a file, relative to Work, and its folders. One that starts with #! is executable.
func (g *Gateway) Write(name, content string) {
	g.tb.Helper()
	mode := os.FileMode(0o600)
	if strings.HasPrefix(content, "#!") {
		mode = 0o700
	}
	// A fork in a parallel test would inherit the open file, and running it would then fail as busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := cmp.Or(os.MkdirAll(filepath.Dir(g.Path(name)), 0o700), os.WriteFile(g.Path(name), []byte(content), mode)); err != nil {
		g.tb.Fatal(err)
	}
}

// Path makes a name relative to Work absolute.
func (g *Gateway) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(g.Work, name)
}

// Exists reports whether a file, relative to Work, is there.
func (g *Gateway) Exists(name string) bool {
	_, err := os.Lstat(g.Path(name))
	return err == nil
}

// Serve starts bot serve and returns once it listens. After Process.Kill it is a restart.
func (g *Gateway) Serve() {
	g.tb.Helper()
	process := g.Bot("serve")
	g.tb.Cleanup(func() {
		if g.tb.Failed() {
			log := process.Stderr.String()
			g.tb.Logf("the gateway's log ends:\n%s", log[max(0, len(log)-4000):])
		}
	})
	g.Process = process
	url := process.AwaitStderr(`msg=listening url=(\S+) `)[1]
	if g.URL == "" {
		g.URL = url
		g.Admin = g.Client(AdminToken)
	}
}

// Client returns a client of URL.
func (g *Gateway) Client(token string) *client.Client {
	g.tb.Helper()
	c, err := client.New(g.URL, token)
	if err != nil {
		g.tb.Fatal(err)
	}
	g.tb.Cleanup(c.Close)
	return c
}

// Command prepares bot with the given arguments, in Work and with Env.
func (g *Gateway) Command(args ...string) *exec.Cmd {
	g.tb.Helper()
	cmd := exec.Command(Binary(g.tb), args...)
	cmd.Dir, cmd.Env = g.Work, slices.Clone(g.Env)
	return cmd
}

// Bot starts bot with the given arguments.
func (g *Gateway) Bot(args ...string) *Process {
	g.tb.Helper()
	return Spawn(g.tb, g.Command(args...))
}

// Operator is Bot with an operator token.
func (g *Gateway) Operator(args ...string) *Process {
	g.tb.Helper()
	return g.BotWith([]string{client.OperatorTokenEnv + "=" + AdminToken}, args...)
}

// BotWith is Bot with more variables.
func (g *Gateway) BotWith(env []string, args ...string) *Process {
	g.tb.Helper()
	cmd := g.Command(args...)
	cmd.Env = append(cmd.Env, env...)
	return Spawn(g.tb, cmd)
}

// Token runs bot token create with the given flags.
func (g *Gateway) Token(flags ...string) string {
	g.tb.Helper()
	return strings.TrimSpace(g.Bot(append([]string{"token", "create"}, flags...)...).Expect(0).Stdout)
}

// Desk is an attached operator UI, which makes requests wait where there is no chat.
type Desk struct {
	tb testing.TB
	// Requests yields each new request. It closes when the gateway stops.
	Requests <-chan *approval.Record
}

// Attach attaches a Desk until the test or the gateway ends.
func (g *Gateway) Attach() *Desk {
	g.tb.Helper()
	ctx := g.tb.Context()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, g.URL+"/v1/events", nil)
	if err != nil {
		g.tb.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+AdminToken)
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // the reader below closes it
	if err != nil || response.StatusCode != http.StatusOK {
		g.tb.Fatalf("attach: %v %v", response, err)
	}
	requests := make(chan *approval.Record, 1024)
	go func() {
		defer close(requests)
		defer response.Body.Close()
		for lines := bufio.NewReader(response.Body); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			var update core.Update
			if data, ok := strings.CutPrefix(line, "data: "); ok && json.Unmarshal([]byte(data), &update) == nil && update.Type == audit.Requested {
				select {
				case requests <- update.Approval:
				default: // a desk that nobody reads still counts as a route
				}
			}
		}
	}()
	return &Desk{g.tb, requests}
}

// Next waits for the next request.
func (d *Desk) Next() *approval.Record {
	d.tb.Helper()
	select {
	case record, ok := <-d.Requests:
		if ok {
			return record
		}
	case <-time.After(Patience):
	}
	d.tb.Fatal("no request arrived")
	return nil
}
