package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config"
	"approvalbot/core/config/json5"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

const codeLine = `(?m)^One-time code: (\w{4}-\w{4})\r?$`

// freshMachine has no config, and looks for one in the usual place.
func freshMachine(t *testing.T) *bottest.Gateway {
	g := bottest.New(t, "")
	g.Env = slices.DeleteFunc(g.Env, func(v string) bool { return strings.HasPrefix(v, "APPROVALBOT_CONFIG=") })
	g.Env = append(g.Env, "XDG_CONFIG_HOME="+filepath.Join(g.Home, ".config"))
	g.ConfigPath = filepath.Join(g.Home, ".config", "approvalbot", "config.json5")
	return g
}

func configText(t *testing.T, g *bottest.Gateway) string {
	t.Helper()
	data, err := os.ReadFile(g.ConfigPath)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func setInConfig(t *testing.T, g *bottest.Gateway, key, value string) {
	t.Helper()
	data, err := config.Set([]byte(configText(t, g)), strings.Split(key, "."), json5.Quote(value))
	if err != nil {
		t.Fatal(err)
	}
	g.Write(g.ConfigPath, string(data))
}

// serveOnFreePort starts the gateway of a config that bot init wrote.
func serveOnFreePort(t *testing.T, g *bottest.Gateway) {
	t.Helper()
	setInConfig(t, g, "gateway.listen", g.Address)
	g.Serve()
}

func initTelegram(g *bottest.Gateway, tg *telegramtest.Fake, more ...string) *bottest.Process {
	return g.Bot(append([]string{"init", "--channel", "telegram", "--token", telegramtest.Token, "--api-root", tg.URL}, more...)...)
}

func TestATerminalGoesFromNothingToAnApprovedCommand(t *testing.T) {
	t.Parallel()
	g, tg := freshMachine(t), telegramtest.New(t)
	g.Write(filepath.Join(g.Home, ".claude", "settings.json"), "{}")
	keyboard, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	cmd := g.Command("init", "--api-root", tg.URL)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = tty, tty, tty, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	process, screen := bottest.Spawn(t, cmd), &bottest.Output{}
	tty.Close()
	go io.Copy(screen, keyboard) //nolint:errcheck // it ends with the terminal
	answer := func(prompt, keys string) {
		t.Helper()
		screen.Await(t, prompt)
		fmt.Fprint(keyboard, keys+"\r")
	}

	answer(`Channel \[1\]: `, "99")
	answer(`Type a number`, "Telegram")
	answer(`(?s)BotFather.*Bot token \(hidden\): `, " "+telegramtest.Token)
	tg.Type(tg.User(0), chat.Address{}, strings.ToLower(screen.Await(t, codeLine)[1]))
	answer(`Turn it on\? \[Y/n\] `, "")
	answer(`Gate claude.*\[Y/n\] `, "y")
	screen.Await(t, `(?s)claude: installed.*bot serve.*bot doctor`)
	process.Expect(0)
	tg.Await(t, adaptertest.Containing(chat.Address{User: tg.User(0)}, "Test card"))
	if strings.Contains(screen.String(), telegramtest.Token) {
		t.Errorf("the token was shown:\n%s", screen)
	}
	if info, err := os.Stat(g.ConfigPath); err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(configText(t, g), "// Owners may") {
		t.Errorf("the config is %v, %v:\n%s", info, err, configText(t, g))
	}

	serveOnFreePort(t, g)
	g.Bot("doctor").Expect(0, "ok    hook claude")
	g.Bot("run", "--", "ls").Expect(0)
	run := g.Bot("run", "--", "touch", "hello")
	tg.Press(tg.User(0), promptFor(t, tg, "touch hello"), "Allow once")
	run.Expect(0)
	if !g.Exists("hello") {
		t.Error("the command did not run")
	}
}

func TestInitExtendsTheConfigOfARunningGateway(t *testing.T) {
	t.Parallel()
	g, tg := bottest.Start(t, "// mine\ntools: {exec: {allowlist: [{pattern: 'ls'}]}}, // also mine"), telegramtest.New(t)
	for range 20 {
		tg.Type(tg.User(0), chat.Address{}, "AAAA-2222") // codes from earlier runs
	}
	g.Write("token.txt", "\uFEFF"+telegramtest.Token+"\r\n")
	process := g.Bot("init", "--channel", "telegram", "--token-file", "token.txt", "--api-root", tg.URL, "--yes")
	code := process.Stdout.Await(t, codeLine)[1]
	tg.Type(tg.User(1), chat.Address{}, "AAAA-2222")
	process.Stdout.Await(t, string(tg.User(1))+`\)? sent a wrong code`)
	tg.Type(tg.User(0), chat.Address{}, code)
	process.Expect(0, "has telegram:default connected")
	if text := configText(t, g); !strings.Contains(text, "// mine\n") || !strings.Contains(text, "// also mine") ||
		strings.Contains(text, string(tg.User(1))) || strings.Contains(text, "preset") {
		t.Errorf("the config is:\n%s", text)
	}
	g.Bot("run", "--", "ls").Expect(0)
	run := g.Bot("run", "--", "touch", "x")
	tg.Press(tg.User(0), promptFor(t, tg, "touch x"), "Allow once")
	run.Expect(0)

	initTelegram(g, tg).Expect(1, "the running gateway is using telegram:default", "--owner")
	initTelegram(g, tg, "--owner", string(tg.User(2))).Expect(0, "is now an owner")
	g.Bot("route", "explain").Expect(0, string(tg.User(0)), string(tg.User(2)))

	// With an empty PATH there is no service manager, and a service that was asked for is not passed over in silence.
	g.Env = append(g.Env, "PATH="+g.Work)
	initTelegram(g, tg, "--owner", string(tg.User(2)), "--service").Expect(1, "no service manager")
}

func TestInitSavesNothingUnlessItFindsAnOwner(t *testing.T) {
	t.Parallel()
	g, tg := freshMachine(t), telegramtest.New(t)
	g.Bot("init").Expect(64, "--channel")
	g.Bot("init", "--channel", "telegrm").Expect(64, "telegram, discord")
	g.Bot("init", "--channel", "telegram", "--api-root", tg.URL).Expect(64, "botToken", "--token-file")
	initTelegram(g, tg, "--set", "botTokn=x").Expect(64, `did you mean "botToken"`)
	initTelegram(g, tg, "--owner", "@ana").Expect(64, "--owner")
	initTelegram(g, tg, "--timeout", "1s").Expect(1, "the code expired")

	process := initTelegram(g, tg)
	tg.Type(tg.User(0), tg.Group(0), process.Stdout.Await(t, codeLine)[1])
	process.Expect(1, "posted in a group")

	process = initTelegram(g, tg)
	process.Stdout.Await(t, codeLine)
	process.Signal(syscall.SIGINT)
	process.Expect(1)

	tg.Fail(adaptertest.Fault{Kind: adaptertest.Revoked})
	if r := initTelegram(g, tg).Expect(1, "cannot log in"); strings.Contains(r.Stdout+r.Stderr, telegramtest.Token) {
		t.Errorf("the token was shown: %+v", r)
	}
	if g.Exists(g.ConfigPath) {
		t.Errorf("a config was written:\n%s", configText(t, g))
	}
}

func TestInitReplacesNoTokenUnasked(t *testing.T) {
	t.Parallel()
	tg := telegramtest.New(t)
	g := bottest.New(t, fmt.Sprintf(`channels: {telegram: {botToken: "1:old", apiRoot: %q}}`, tg.URL))
	before := configText(t, g)
	initTelegram(g, tg).Expect(64, "--replace")
	if after := configText(t, g); after != before {
		t.Errorf("the config became:\n%s", after)
	}
	initTelegram(g, tg, "--replace", "--owner", string(tg.User(0))).Expect(0, "Sent a test card")
	g.Bot("init", "--channel", "telegram", "--account", "second").Expect(64, "the same bot as telegram:default")
}

// setFlags turns the JSON5 of a channel into flags of bot init.
func setFlags(t *testing.T, keys string) (flags []string) {
	root, err := json5.Parse(keys)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range root.Members {
		flags = append(flags, "--set", m.Key+"="+string(m.Value.JSON()))
	}
	return flags
}

func TestInitMakesAnOwnerWhoCanAnswerBothKindsOnEveryChannel(t *testing.T) {
	onEveryChannel(t, func(t *testing.T, c *fakeChannel) {
		if _, inProcess := c.Fake.(adaptertest.InProcess); inProcess {
			t.Skip("the binary cannot reach this fake, so it is paired in process")
		}
		g := bottest.Start(t, "")
		pairOn(t, g, c)
		if text := configText(t, g); strings.Contains(text, "autoJoin") {
			t.Errorf("a setting for pairing was saved:\n%s", text)
		}
		for _, kind := range approval.Kinds {
			ticket, err := g.Admin.Ask(t.Context(), wire.Ask{Subject: subjectOfKind(kind, "make", nil)})
			if err != nil {
				t.Fatal(err)
			}
			c.promptIn(t, c.dm(0), ticket.Approval)
			c.command(c.User(0), c.dm(0), "approve "+ticket.Approval.ID.Short()+" allow-once")
			if rec := ending(t, g, ticket.Approval.ID); rec.Status != approval.Allowed {
				t.Errorf("the %s request is %s", kind, rec.Status)
			}
		}
		g.Bot("doctor").Expect(0, "logged in as")
	})
}

func pairOn(t *testing.T, g *bottest.Gateway, c *fakeChannel) {
	t.Helper()
	c.SetGateway(g.URL)
	keys := strings.Replace(c.Config(), `autoJoin: "always"`, "encryption: false", 1)
	process := g.Bot(append([]string{"init", "--channel", string(c.platform.Name)}, setFlags(t, keys)...)...)
	c.Type(c.User(0), chat.Address{}, process.Stdout.Await(t, codeLine)[1])
	process.Expect(0, "Sent a test card")
}

func TestInitServesAWebhookItselfWhileNoGatewayRuns(t *testing.T) {
	t.Parallel()
	g, c := bottest.Start(t, ""), newFakeChannel(t, "msteams")
	g.Process.Kill() // it only chose the address
	pairOn(t, g, c)
	g.Bot("route", "explain").Expect(0, c.identity(0))
}

func TestLinkNeedsAnAccountThatIsLinkedFromAPhone(t *testing.T) {
	t.Parallel()
	tg := telegramtest.New(t)
	g := bottest.New(t, "channels: {telegram: "+tg.Config(tg.User(0))+"}")
	g.Bot("link", "telegram").Expect(64, "not linked from a phone")
	g.Bot("link", "whatsapp").Expect(78, "bot init --channel whatsapp")
}
