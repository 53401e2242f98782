//go:build realservice

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

// runTool runs a program in dir, with env if there is one, and returns what it printed.
func runTool(t *testing.T, dir string, env []string, argv ...string) string {
	t.Helper()
	var problems strings.Builder
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &problems
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", argv, err, out, &problems)
	}
	return string(out)
}

func expectTexts(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%.3000s", want, text)
		}
	}
}

// checkMainJob has an installed bot gate a command, far from the checkout.
func checkMainJob(t *testing.T, binary string) {
	t.Helper()
	tg := telegramtest.New(t)
	g := bottest.New(t, fmt.Sprintf("channels: {telegram: %s}", tg.Config(tg.User(0))))
	bot := func(args ...string) *bottest.Process {
		cmd := exec.Command(binary, args...)
		cmd.Dir, cmd.Env = g.Work, g.Env
		return bottest.Spawn(t, cmd)
	}
	bot("serve").AwaitStderr("msg=listening")
	for _, c := range []struct {
		file, button string
		status       int
	}{{"yes", "Allow once", 0}, {"no", "Deny", 77}} {
		run := bot("run", "--", "touch", c.file)
		tg.Press(tg.User(0), promptFor(t, tg, "touch "+c.file), c.button)
		run.Expect(c.status)
		if g.Exists(c.file) != (c.status == 0) {
			t.Errorf("%s did the opposite", c.button)
		}
	}
	bot("audit", "verify").Expect(0)
}

func TestTheArchiveAndTheDebDoTheMainJob(t *testing.T) {
	t.Parallel()
	realtest.Program(t, "dpkg-deb")
	dist, name := t.TempDir(), "approvalbot_v1.2.3-4-gabc1234_linux_"+runtime.GOARCH
	runTool(t, "..", nil, realtest.Program(t, "make"), "dist", "DIST="+dist, "PLATFORMS=linux/"+runtime.GOARCH, "VERSION=v1.2.3-4-gabc1234")
	deb := "approvalbot_1.2.3+4.gabc1234_" + runtime.GOARCH + ".deb"
	expectTexts(t, runTool(t, dist, nil, "sha256sum", "--check", "SHA256SUMS"), deb+": OK", name+".tar.gz: OK")

	runTool(t, dist, nil, "tar", "-xzf", name+".tar.gz")
	expectTexts(t, runTool(t, dist, nil, name+"/bot", "version"), "v1.2.3-4-gabc1234")
	expectTexts(t, runTool(t, dist, nil, "cat", name+"/THIRD_PARTY_LICENSES"), "== go.mau.fi/libsignal ", "GNU GENERAL PUBLIC LICENSE", "== modernc.org/sqlite ")
	checkMainJob(t, filepath.Join(dist, name, "bot"))

	runTool(t, dist, nil, "dpkg-deb", "--raw-extract", deb, "root")
	binary := filepath.Join(dist, "root/usr/bin/bot")
	checkMainJob(t, binary)
	for _, script := range []string{"postinst", "prerm", "postrm"} {
		runTool(t, dist, nil, "sh", "-n", "root/DEBIAN/"+script)
	}
	expectTexts(t, runTool(t, dist, nil, "cat", "root/usr/lib/systemd/system/approvalbot.service"), "\nUser=approvalbot\n", "ExecStart=/usr/bin/bot serve")
	expectTexts(t, runTool(t, dist, realtest.Env(t, dist), binary, "--config", "root/etc/approvalbot/config.json5", "token", "list"), "No tokens")
}

func TestGoInstallFromACloneDoesTheMainJob(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	runTool(t, dir, nil, "git", "clone", "--quiet", "file://"+strings.TrimSpace(runTool(t, ".", nil, "git", "rev-parse", "--show-toplevel")), "clone")
	// With no tag, as a user types it. The other two settings let it share the build cache.
	runTool(t, filepath.Join(dir, "clone"), append(os.Environ(), "GOBIN="+dir, "CGO_ENABLED=0", "GOFLAGS=-trimpath"), "go", "install", "./cmd/bot")
	if err := os.RemoveAll(filepath.Join(dir, "clone")); err != nil {
		t.Fatal(err)
	}
	checkMainJob(t, filepath.Join(dir, "bot"))
}

func TestTheComposeFileStartsTheBotAloneAndPublishesOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	compose, env := realtest.Path(t, "conda/bin/docker-compose"), realtest.Env(t, t.TempDir())
	for arguments, want := range map[string]string{
		"config":                     "bot",
		"--profile signal config":    "bot signal-cli",
		"config replica-1 replica-2": "postgres replica-1 replica-2",
	} {
		var project struct {
			Services map[string]struct {
				Build *struct{}
				User  string
				Ports []struct {
					HostIP string `json:"host_ip"`
				}
			}
		}
		text := runTool(t, "..", env, slices.Concat([]string{compose}, strings.Fields(arguments), []string{"--format", "json"})...)
		if err := json.Unmarshal([]byte(text), &project); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(slices.Sorted(maps.Keys(project.Services)), " "); got != want {
			t.Errorf("%s: %s", arguments, got)
		}
		for name, service := range project.Services {
			if service.Build != nil && service.User != "65532:65532" {
				t.Errorf("%s runs as %q", name, service.User)
			}
			for _, port := range service.Ports {
				if port.HostIP != "127.0.0.1" {
					t.Errorf("%s is published on %q", name, port.HostIP)
				}
			}
		}
	}
}
