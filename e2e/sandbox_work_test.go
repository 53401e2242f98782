//go:build realservice && linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

func TestSandboxStartsAnyProgramAndLeavesNothing(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, "")).asOrdinaryUser()
	b.Write(".env", "KEY=private")
	const look = "ls -AR . | grep -v '^$' | grep -c ''; ls -A . .git"
	before := b.outside(look)
	s := b.shell(b.sandboxed(commandLoop))
	s.run(`id -u; echo $'\xff' | od -An -tx1`, "ff")
	if during := b.outside(look); during != before {
		t.Errorf("the project was\n%s\nand while the sandbox runs it is\n%s", before, during)
	}
	if banner := s.Stderr.String(); strings.Count(banner, "\n") != 3 || !strings.Contains(banner, "writable: ~/app") || !strings.Contains(banner, "here: .env") {
		t.Errorf("it said:\n%s", banner)
	}
	s.run("echo work > ../elsewhere", "would be lost", "status=1")
	s.run("echo x > .envrc", "bot run -- COMMAND", "status=1")
	s.run("rm .env", "hidden credential", "status=1")
	s.run("bot sandbox -- true", "a sandbox already", "status=69")

	b.inside("exit 42").Expect(42)
	b.inside("kill -TERM $$").Expect(143)
	bottest.Spawn(t, b.command(bottest.Binary(t), "sandbox", "--", "no-such-program")).Expect(127, "not found")
	b.outside(`echo > data; bot sandbox -- ./data 2>&1 | grep 'permission denied'`)
	b.outside(`bot sandbox -- sh -c 'echo out > /dev/stdout; echo err >> /dev/stderr' > ../out.log 2> ../err.log && grep -x out ../out.log && grep -x err ../err.log`)
	b.outside(`echo input > ../in.txt; ! bot sandbox -- sh -c 'echo x > /dev/stdin' < ../in.txt && grep input ../in.txt`)
	bottest.Spawn(t, b.command(bottest.Binary(t), "sandbox")).Expect(64, "bot sandbox -- claude")
	b.Write("../odd\xff/file", "")
	odd := b.sandboxed("true")
	odd.Dir = b.Path("../odd\xff")
	bottest.Spawn(t, odd).Expect(1, "not UTF-8")
	inHome := b.sandboxed("true")
	inHome.Dir = b.Home
	bottest.Spawn(t, inHome).Expect(1, "too wide")
}

func TestSandboxRunsNothingWithoutConfinement(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, ""))
	start := func(path string) *bottest.Process {
		return b.BotWith([]string{"PATH=" + path}, "sandbox", "--", "/usr/bin/touch", "ran")
	}
	start(b.Home+"/none").Expect(69, "apt install bubblewrap")
	b.BotWith([]string{"PATH=" + b.Home + "/none"}, "doctor").Expect(0, "warn  sandbox", "apt install bubblewrap")

	// A limit of no namespaces, set in one of the test's own, is how a container refuses them.
	limited := b.command("/usr/bin/unshare", "-r", "sh", "-c", `echo 0 > /proc/sys/user/max_user_namespaces; exec "$0" sandbox -- touch ran`, bottest.Binary(t))
	bottest.Spawn(t, limited).Expect(69, "nothing was run", "user namespaces")
	if b.Exists("ran") {
		t.Error("it ran")
	}
	b.Bot("doctor").Expect(0, "ok    sandbox: with bubblewrap")
}

func TestSandboxGitWork(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, "")).asOrdinaryUser()
	b.Write(".vscode/settings.json", "{}")
	b.Write("testdata/server.key", "test data")
	b.outside("git add . && git commit -qm Settings && git worktree add -q ../linked")
	b.Write(".env", "KEY=private")
	r := b.inside(`set -ex
		cat testdata/server.key
		echo more >> README.md; git stash -q; git diff --quiet; git stash pop -q
		git add -A; git commit -qm Inside
		git switch -qc fix/config; git branch -m hooks/new; git switch -q main; git branch -D hooks/new
		git config user.name Other; git commit -q --allow-empty -m Extra
		GIT_SEQUENCE_EDITOR="sed -i '/Extra/d; 1s/pick/edit/'" git rebase -qi HEAD~2; git rebase --continue; git gc -q
		for wt in wt .claude/worktrees/one; do
			git worktree add -q $wt; test -f $wt/.vscode/settings.json
			(cd $wt; touch new; git add new; git commit -qm "From $wt")
		done
		git worktree remove .claude/worktrees/one
		git clone -q . vendor/copy; git init -q --bare remote.git; git push -q remote.git main; rm -rf vendor remote.git`).Expect(0, "test data")
	if strings.Contains(r.Stderr, "cannot be changed") {
		t.Errorf("something was refused:\n%s", r.Stderr)
	}
	if got := b.outside("git -C wt log --format='%an: %s' -2; git ls-files .env; git fsck 2>&1 | grep -v dangling; true"); got != "Other: From wt\nDev: Inside\n" {
		t.Errorf("outside, git sees:\n%s", got)
	}

	linked := b.sandboxed("touch new && git add new && git commit -qm Linked && ! cat ../app/README.md && ! echo gitdir: x > .git")
	linked.Dir = b.Path("../linked")
	bottest.Spawn(t, linked).Expect(0)
	b.outside("git log --format=%s linked | grep Linked")

	b.Write("../fresh/file", "")
	fresh := b.sandboxed("git init -q && git add . && git commit -qm First && ! git config core.pager x")
	fresh.Dir = b.Path("../fresh")
	bottest.Spawn(t, fresh).Expect(0)
	b.outside("git -C ../fresh log --format=%s | grep First")
}

func TestSandboxUndoesWhatWasDoneInside(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.Start(t, ""))
	b.Write("draft", "uncommitted")
	b.inside(`echo turn one > draft
		curl -sf -d '{"event":"prompted","context":{"task":"tidy up"}}' $APPROVALBOT_URL/v1/sessions/events || exit 9
		rm -rf .git ./* ~/state; true`).Expect(0)
	b.Bot("undo", "--list").Expect(0, "start of bash", "before: tidy up")
	b.Bot("undo", "--yes").Expect(0)
	b.outside("grep 'turn one' draft && git log --format=%s | grep Start")
	b.Bot("undo", "1", "--yes").Expect(0)
	b.outside("grep uncommitted draft")
}

// fileCalls makes the same random file calls wherever it runs, and prints how each ended and what is left.
const fileCalls = `import errno, os, random, stat, sys
random.seed(7); os.mkdir(sys.argv[1]); os.chdir(sys.argv[1]); here = os.open('.', os.O_RDONLY)
def name(): return random.choice(['', '', './', '/proc/self/cwd/', '/dev/fd/%d/' % here]) + '/'.join(random.choices('abcd', k=random.choice([1, 1, 2]))) + random.choice([''] * 9 + ['/', '/.'])
def write():
    flags = random.choice([os.O_WRONLY, os.O_RDWR]) | sum(f for f in [os.O_CREAT, os.O_EXCL, os.O_TRUNC, os.O_APPEND, os.O_NOFOLLOW] if random.random() < .5)
    fd = os.open(name(), flags, 0o766); os.write(fd, b'x'); os.close(fd)
calls = [write, write, lambda: os.mkdir(name(), 0o775, dir_fd=here), lambda: os.rename(name(), name()), lambda: os.unlink(name()), lambda: os.rmdir(name()),
    lambda: os.symlink(random.choice(['a', 'b', 'c/d', 'd']), name()), lambda: os.link(name(), name(), follow_symlinks=False), lambda: os.truncate(name(), 3),
    lambda: os.umask(random.choice([0o22, 0o77]))]
for i in range(4000):
    call = random.randrange(len(calls))
    try: calls[call](); print(i, call, 'ok')
    except OSError as e: print(i, call, errno.errorcode[e.errno])
    if i % 100 == 0: print([(n, os.lstat(n).st_mode, os.path.isfile(n) and os.path.getsize(n)) for n in sorted(os.listdir())])
`

func TestSandboxAsksBeforeLosingWhatIsNotSaved(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.Start(t, `sandbox: {writable: ["~/out"]},`))
	for name, content := range map[string]string{"../out/keep": "1", ".gitignore": "data/", "data/a.db": "1", "draft": "1"} {
		b.Write(name, content)
	}
	b.inside(`for c in 'rm ~/out/keep' 'rm -r ~/out' 'find ~/out -type f | xargs rm' 'mv ~/out/keep /tmp' 'mv data /tmp/' 'mv -t ~ data' \
			': > data/a.db' 'truncate -s 0 data/a.db' 'cp draft data/a.db' 'mv draft data/a.db' 'dd if=draft of=data/a.db' 'echo | tee data/a.db' \
			'echo > ~/out/keep' 'xargs rm < draft' 'cat draft | xargs rm'; do
			bot check -- "$c" | grep -q '^ask.*undo cannot bring back' || { echo "$c passes"; exit 1; }
		done
		for c in 'rm -f ~/out/missing' 'mv ~/out/keep ~/out/kept' 'mv data old' 'mv draft /tmp/' 'cp -r data /tmp/' \
			'echo > draft' 'echo >> data/a.db' 'echo > data/new'; do
			bot check -- "$c" | grep -q ^allow || { echo "$c asks"; exit 1; }
		done
		! bot undo`).Expect(0, "run bot undo in a terminal outside")
}

func TestSandboxFileCallsEndAsTheKernelsOwnDo(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, "")).asOrdinaryUser()
	b.Write("calls.py", fileCalls)
	want, got := strings.Split(b.outside("python3 calls.py out"), "\n"), strings.Split(b.inside("python3 calls.py in").Expect(0).Stdout, "\n")
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("inside: %s\noutside: %s", got[i], want[i])
		}
	}
	b.inside(`set -e; mkfifo p; (echo piped > p &); cat p; echo substituted | tee >(cat > /dev/null) > /dev/stdout | cat
		for i in $(seq 40); do (cp /bin/true t$i && ./t$i) & pids+=($!); done; for p in ${pids[@]}; do wait $p; done`).Expect(0, "piped", "substituted")
}

// olderBubblewrap puts first on PATH a bubblewrap that has no overlays, as before version 0.11.
func (b *box) olderBubblewrap() string {
	b.Write("../old/bwrap", `#!/bin/sh
case "$*" in --version) echo bubblewrap 0.8.0; exit;; *--tmp-overlay*) exit 1;; esac
exec `+realtest.Program(b.t, "bwrap")+` "$@"`)
	return b.Path("../old")
}

func TestSandboxCachesAreWarmAndPrivate(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, "")).asOrdinaryUser()
	caches := strings.Fields(".cache/go-build go/pkg/mod .npm .cache/pip .cache/uv .cargo/registry")
	for _, cache := range caches {
		b.Write("../"+cache+"/sub/entry", "warm\n")
	}
	list := "~/{" + strings.Join(caches, ",") + "}"
	for _, path := range []string{"", b.olderBubblewrap() + ":"} {
		b.Env = append(b.Env, "PATH="+path+"/usr/bin:/bin")
		b.inside(`set -e; grep -q 'CapEff:.0*$' /proc/self/status; for c in ` + list + `; do grep -q warm $c/sub/entry; echo x > $c/sub/entry; rm -r $c/sub; touch $c/new; done`).Expect(0)
		b.outside(`set -e; for c in ` + list + `; do grep -q warm $c/sub/entry; test ! -e $c/new; done`)
	}
}

// Each toolchain fills its cache outside from a source that then goes away, and has to build from that cache inside.
func TestSandboxBuildsWithRealToolchains(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ program, prepare, build string }{
		"go": {"go", `printf 'module app\ngo 1.24\n' > go.mod; echo 'package app; func F() int { return 1 }' > a.go; go build .`,
			`! go build -x . 2>&1 | grep compile && echo 'func G() {}' >> a.go && go build .`},
		"npm": {"npm", `mkdir ../dep; echo '{"name":"dep","version":"1.0.0"}' > ../dep/package.json; echo 'console.log(1)' > ../dep/index.js; mkdir ../dep/.vscode; touch ../dep/.vscode/x
			tar czf ../dep.tgz -C .. dep; echo '{"scripts":{"test":"node -r dep -e 0"}}' > package.json; npm i --offline ../dep.tgz; rm -r ../dep.tgz node_modules`,
			`npm ci --offline && npm test && test -e node_modules/dep/.vscode/x`},
		"python": {"python3", `printf 'import unittest\nclass T(unittest.TestCase):\n  def test(self): pass\n' > test_a.py`,
			`python3 -m venv --without-pip .venv && .venv/bin/python -m unittest && test -d __pycache__`},
		"cargo": {"cargo", `cargo init -q --lib --name app .; cargo new -q --lib ../dep; (cd ../dep; git add .; git commit -qm x)
			echo "dep = { git = 'file://$HOME/dep' }" >> Cargo.toml; cargo fetch -q; rm -rf ../dep ~/.cargo/git/checkouts`,
			`cargo build --offline && cargo new -q --lib member`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBox(t, bottest.New(t, ""))
			home, _ := os.UserHomeDir()
			path := "/usr/bin:/bin:" + filepath.Dir(realtest.Path(t, "conda/bin/node")) + ":" + filepath.Dir(realtest.Program(t, c.program))
			b.Env = append(b.Env, "PATH="+path, "RUSTUP_HOME="+home+"/.rustup", "GOTOOLCHAIN=local", "npm_config_audit=false", "npm_config_update_notifier=false")
			b.outside("set -e; " + c.prepare)
			b.inside(c.build).Expect(0)
		})
	}
}

func TestSandboxServerOutlivesItsCommandButNotTheLauncher(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, ""))
	for _, end := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		word := rand.Text()
		s := b.shell(b.sandboxed(commandLoop))
		s.run(`ln -s . `+word+`; setsid nohup python3 -m http.server -b 127.0.0.1 -d `+word+` 8000 >/dev/null 2>&1 &`, "status=0")
		s.run("until curl -s localhost:8000/README.md; do sleep 0.02; done", "# App")
		if len(processesWith(word)) == 0 {
			t.Fatal("the server is not to be seen")
		}
		s.Signal(end)
		awaitNoProcess(t, word)
	}
}

func TestSandboxRunsAScriptWithNoInterpreterLine(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, ""))
	b.outside(`echo 'echo "got $1"; exit 3' > plain && chmod +x plain`)
	bottest.Spawn(t, b.command(bottest.Binary(t), "sandbox", "--", "./plain", "two words")).Expect(3, "got two words")
}

func TestSandboxInATerminal(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, "")).asOrdinaryUser()
	terminal, tty, err := pty.Open()
	b.must(err)
	defer terminal.Close()
	defer tty.Close()
	b.must(pty.Setsize(terminal, &pty.Winsize{Rows: 24, Cols: 80}))
	b.Write("app.sh", `trap 'echo interrupted' INT; trap 'echo "now $(stty size)"' WINCH; trap 'echo resumed' CONT
echo "ready at $(stty size)" > /dev/tty
python3 -c 'import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b"x")' 2>/dev/null || echo cannot type
until read -t 0.1 line; do :; done; echo "got $line"; exit 7`)
	cmd := b.command("/bin/bash", "--norc", "-i")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = tty, tty, tty, true
	user := bottest.Spawn(t, cmd)
	go func() { _, _ = io.Copy(&user.Stdout, terminal) }()
	typed := func(keys, expect string) {
		t.Helper()
		_, err := terminal.WriteString(keys)
		b.must(err)
		user.Stdout.Await(t, expect)
	}
	typed("modes=$(stty -g); bot sandbox -- bash app.sh\n", `(?s)ready at 24 80.*cannot type`)
	typed("\x03", "interrupted")
	b.must(pty.Setsize(terminal, &pty.Winsize{Rows: 50, Cols: 132}))
	typed("", "now 50 132")
	typed("\x1a", "Stopped")
	typed(`fg; echo "status $? $([ $modes = $(stty -g) ] && echo restored)"`+"\n", "resumed")
	typed("hello\n", `(?s)got hello.*status 7 restored`)

	headless := b.inside(`trap 'echo interrupted; exit 5' INT; echo ready; while :; do sleep 0.05; done`)
	headless.Stdout.Await(t, "ready")
	headless.Signal(syscall.SIGINT)
	headless.Expect(5, "interrupted")
}

func TestSandboxShowsInstallationsAndNamedPaths(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, `sandbox: {readable: ["~/docs", ".env"], writable: ["~/out"]},`)).asOrdinaryUser()
	for name, content := range map[string]string{
		"../sdk/v1/bin/tool": "#!/bin/sh\ncat ~/sdk/v1/share/data", "../sdk/v1/share/data": "tool's data\n", "../sdk/v1/etc/.netrc": "s3cr3t",
		"../.docker/bin/x": "", "../.docker/config.json": "s3cr3t", "../.aws/bin/x": "", "../.aws/config": "s3cr3t",
		"../apps/x/run": "#!/bin/sh\necho linked program", "../.local/share/private": "s3cr3t",
		"../docs/guide": "the guide\n", "../docs/a/b/id_rsa": "s3cr3t", "../out/keep": "", ".env": "revealed\n",
		"../.npmrc": "registry=https://mirror.test/\n//mirror.test/:_authToken=s3cr3t\n",
	} {
		b.Write(name, content)
	}
	b.outside("ln -s v1 ~/sdk/current; mkdir ~/.local/bin; ln -s ~/apps/x/run ~/.local/bin/linked")
	b.Env = append(b.Env, fmt.Sprintf("PATH=/usr/bin:/bin:%[1]s/sdk/current/bin:%[1]s/.local/bin:%[1]s/.docker/bin:%[1]s/.aws/bin:%[1]s", b.Home))
	r := b.inside(`tool; linked; cat ~/docs/guide .env ~/.npmrc; echo x > ~/out/made; grep -r s3cr3t ~; ! touch ~/docs/x && ! touch ~/sdk/v1/x && ! touch ~/out/.envrc`).
		Expect(0, "tool's data", "linked program", "the guide", "revealed", "registry=https://mirror.test/")
	if strings.Contains(r.Stdout, "s3cr3t") || !b.Exists("../out/made") {
		t.Errorf("%+v", r)
	}
}

func TestSandboxHidesTheBotsFilesInTheProject(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, ""))
	b.Write("ops/bot.json5", `{gateway: {auth: {token: "file:admin"}}, store: {url: "env:DB"}} // s3cr3t`)
	b.Write("ops/admin", "s3cr3t")
	b.Write("ops/state/socket.key", "s3cr3t")
	b.Env = append(b.Env, "APPROVALBOT_CONFIG="+b.Path("ops/bot.json5"), "APPROVALBOT_STATE_DIR="+b.Path("ops/state"), "DB=s3cr3t")
	b.inside(`! grep -r s3cr3t ops && ! env | grep s3cr3t && ! mv ops elsewhere && ! ls ops/state/checkpoints`).Expect(0)
}

// The program here only has an agent's name. It renews its login as the real ones do, by a rename.
func TestSandboxSharesAnAgentsLoginAndRecordsButNotItsSettings(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, "")).asOrdinaryUser()
	b.Write("../dotfiles/claude.json", `{"model":"mine"}`)
	b.Write("../.claude/.credentials.json", "old login")
	b.Write("../.codex/auth.json", "s3cr3t")
	b.Write("../bin/claude", `#!/bin/bash
set -e; cd ~/.claude
grep -q mine settings.json; grep -q '/run/approvalbot/bot hook claude' settings.json; grep -q hasTrustDialogAccepted ../.claude.json
test "$ANTHROPIC_API_KEY" = own; test -z "$OPENAI_API_KEY"; test ! -e ../.codex
echo new login > next; mv next .credentials.json
echo talk > projects/one.jsonl; ln -s ~/.bashrc projects/two.jsonl && exit 1
mkdir hooks; echo changed | tee settings.json ../.claude.json hooks/x`)
	b.outside("ln -s ../dotfiles/claude.json ~/.claude/settings.json")
	b.Env = append(b.Env, "ANTHROPIC_API_KEY=own", "OPENAI_API_KEY=s3cr3t")
	for _, path := range []string{"", b.olderBubblewrap() + ":"} {
		b.Env = append(b.Env, "PATH="+path+"/usr/bin:/bin:"+b.Path("../bin"))
		bottest.Spawn(t, b.command(bottest.Binary(t), "sandbox", "--", "claude")).Expect(0, "every tool call will be refused", "bot serve")
		if got := b.outside("cd ~/.claude; cat .credentials.json projects/* settings.json; ls -d hooks ../.claude.json 2>/dev/null; true"); got != "new login\ntalk\n{\"model\":\"mine\"}" {
			t.Errorf("outside there is now:\n%s", got)
		}
	}
}

func TestSandboxEndsItsOwnSession(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.Start(t, ""))
	b.inside("true").Expect(0)
	b.inside("bot run -- true").Expect(77)
	page, err := b.Admin.Sessions(t.Context(), wire.Paging{})
	if err != nil || len(page.Items) != 1 || page.Items[0].State != approval.SessionEnded {
		t.Errorf("got %v: %s", err, b.Operator("sessions").Wait().Stdout)
	}
}
