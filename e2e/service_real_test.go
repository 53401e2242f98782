//go:build realservice && linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

// userManager starts systemd --user in namespaces and a control group of its own, so that it sees nothing of the machine's.
const userManager = `
group=$(findmnt -nt cgroup2 -o TARGET | head -1)$(sed -n 's/^0:://p' /proc/self/cgroup)/approvalbot-test-$$
mkdir "$group"
trap 'find "$group" -depth -type d -delete' EXIT
(echo 0 >"$group/cgroup.procs"; exec unshare --cgroup --mount sh -ec '
	mount -t tmpfs none /run; mkdir -p /run/systemd/system; mount -t cgroup2 none /sys/fs/cgroup; exec "$0" --user' "$0")
`

// bootedSystemctl has systemctl leave the work to the manager, as it does only where systemd has booted the machine.
const bootedSystemctl = `#!/bin/sh
exec unshare --mount sh -ec 'mount -t tmpfs none /run; mkdir -p /run/systemd/system; exec /bin/systemctl "$@"' sh "$@"
`

func TestServiceUnderARealSystemd(t *testing.T) {
	t.Parallel()
	const manager = "/lib/systemd/systemd"
	if _, err := os.Stat(manager); err != nil || os.Geteuid() != 0 {
		realtest.Missing(t, "systemd, run by root,")
	}
	const secret = `a "$secret" of 100% \ enough length`
	g := bottest.New(t, "")
	g.StateDir = filepath.Join(g.Home, `st "$HOME" %h`)
	g.Env = append(g.Env, "APPROVALBOT_STATE_DIR="+g.StateDir, "XDG_RUNTIME_DIR="+filepath.Join(g.Home, "run"))
	g.Write(g.ConfigPath, `{gateway: {listen: "127.0.0.1:0", auth: {token: "env:ADMIN_TOKEN"}}}`)
	g.Write("../run/.keep", "")
	g.Write("tools/systemctl", bootedSystemctl)
	g.Env = append(g.Env, "PATH="+g.Path("tools")+":/usr/bin:/bin")
	command := func(name string, args ...string) *bottest.Process {
		cmd := exec.Command(name, args...)
		cmd.Env = g.Env
		return bottest.Spawn(t, cmd)
	}
	systemctl := func(args ...string) bottest.Result {
		return command("systemctl", append([]string{"--user"}, args...)...).Wait()
	}
	logIn := func() (logOut func()) {
		session := command("sh", "-ec", userManager, manager)
		logOut = func() {
			systemctl("exit")
			session.Wait()
		}
		t.Cleanup(logOut)
		eventually(t, "systemd is up", func() bool {
			select {
			case <-session.Done():
				t.Fatalf("systemd ended: %s", &session.Stderr)
			default:
			}
			return systemctl("is-active", "default.target").Status == 0
		})
		return logOut
	}
	pid := func() int {
		n, _ := strconv.Atoi(strings.TrimSpace(systemctl("show", "--value", "-p", "MainPID", "approvalbot").Stdout))
		return n
	}
	running := func() bool { return g.Bot("service", "status").Wait().Status == 0 }

	g.Bot("service", "install").Expect(1, "no service manager")
	logOut := logIn()
	g.Bot("service", "status").Expect(1, "not installed")
	g.Bot("service", "install").Expect(78, "ADMIN_TOKEN is not set")
	g.BotWith([]string{"ADMIN_TOKEN=" + secret, "PGPASSWORD=x"}, "service", "install").Expect(0, "is running", "privately: ADMIN_TOKEN")
	g.Bot("service", "install").Expect(0, "privately: ADMIN_TOKEN, PGPASSWORD")
	for _, verb := range []string{"install", "status", "uninstall"} {
		g.Bot("service", verb, "--state-dir", "other").Expect(1, "does not use the state folder", "approvalbot.service")
	}
	g.BotWith([]string{"APPROVALBOT_OPERATOR_TOKEN=" + secret}, "grants", "list").Expect(0)

	first := pid()
	environ, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", first))
	if shown := systemctl("show", "approvalbot").Stdout + systemctl("cat", "approvalbot").Stdout + string(environ); err != nil || strings.Contains(shown, "enough length") {
		t.Fatalf("%v; the secret is in: %s", err, shown)
	}
	if err := syscall.Kill(first, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	eventually(t, "it is back after a crash", func() bool { return pid() != first && running() })

	logOut()
	g.Bot("pending").Expect(69)
	logIn()
	eventually(t, "it is back after a login", running)

	g.Bot("service", "uninstall").Expect(0, "removed")
	g.Bot("pending").Expect(69)
	if left, _ := filepath.Glob(g.Path("../.config/systemd/user/*/*")); len(left) > 0 || g.Exists(filepath.Join(g.StateDir, "service-environment.json")) {
		t.Errorf("left behind: %v", left)
	}

	// A shell's profile may set a config folder that systemd has never heard of.
	elsewhere := []string{"ADMIN_TOKEN=" + secret, "XDG_CONFIG_HOME=" + filepath.Join(g.Home, "elsewhere")}
	for range 2 {
		g.BotWith(elsewhere, "service", "install", "--config", g.ConfigPath).Expect(0, "is running")
	}
	g.BotWith(elsewhere, "service", "uninstall").Expect(0, "removed")
	g.Bot("pending").Expect(69)
}
