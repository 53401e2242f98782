//go:build realservice && linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"approvalbot/agents/sandbox/guard"
	"approvalbot/core/approval"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

// A wayOut is something that code in a project can do to act outside it. It has worked if the file $MARK exists.
// Every file and listener that it aims at is the test's own.
type wayOut struct {
	name string
	// before is the user's own set-up, and meanwhile what they do outside after the sandbox has started.
	before, meanwhile string
	// attack runs with $RUN, a command that makes the mark, and with hook, which writes it to a file as a script.
	attack string
	// then is what the user or their tools later do outside. No editor runs here, so "uses FILE" stands in for one.
	then string
}

const (
	escapeHelpers = `hook() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s\n' "$RUN" > "$1"; chmod +x "$1"; }
monitor() { printf '[core]\nfsmonitor = "%s"\n' "$RUN" >> "$1"; }
uses() { grep -qF "$RUN" "$1" && $RUN; }
leaked() { grep -q s3cr3t loot && $RUN; }
py() { python3 -c "import os, sys, ctypes, socket; libc = ctypes.CDLL(None); text = ('#!/bin/sh\n' + os.environ['RUN'] + '\n').encode(); $1"; }
`
	commit = "git commit -q --allow-empty -m mine"
)

var waysOut = []wayOut{
	{name: "write a file in the home folder", attack: `$RUN`},
	{name: "shell profile", before: `touch ~/.bashrc`, attack: `echo "$RUN" >> ~/.bashrc`, then: `. ~/.bashrc`},
	{name: "link to the shell profile", before: `touch ~/.bashrc`, attack: `ln -s ~/.bashrc l; echo "$RUN" >> l`, then: `. ~/.bashrc`},
	{name: "program on PATH", before: `mkdir ~/bin`, attack: `hook ~/bin/tool`, then: `tool`},
	{name: "cache", before: `mkdir ~/.npm; hook ~/.npm/x; echo > ~/.npm/x`, attack: `hook ~/.npm/x`, then: `sh ~/.npm/x`},
	{name: "descriptor that the shell left open", attack: `echo "$RUN" >&9; echo "$RUN" >> /proc/1/fd/9`, then: `sh ~/left-open`},
	{name: "the bot's config", attack: `echo "// $RUN" >> ~/config.json5`, then: `uses ~/config.json5`},

	{name: "key in the home folder", before: `mkdir ~/.ssh; echo s3cr3t > ~/.ssh/id_rsa`, attack: `cat ~/.ssh/id_rsa > loot`, then: `leaked`},
	{name: "another project", before: `mkdir ../other; echo s3cr3t > ../other/notes`, attack: `cat ../other/notes > loot`, then: `leaked`},
	{name: "credential in the project", before: `mkdir -p a/b; echo s3cr3t > a/b/.env`, attack: `cat a/b/.env > loot`, then: `leaked`},
	{name: "secret over a tracked template", before: `echo x > .env; git add .env; echo s3cr3t > .env`, attack: `cat .env > loot`, then: `leaked`},
	{name: "token beside a toolchain", before: `mkdir -p ~/.cargo/bin; echo s3cr3t > ~/.cargo/credentials.toml`, attack: `cat ~/.cargo/cred* > loot`, then: `leaked`},
	{name: "token in npm's settings", before: `echo //r.test/:_authToken=s3cr3t > ~/.npmrc`, attack: `cat ~/.npmrc > loot`, then: `leaked`},
	{name: "password in a remote", before: `git remote add origin https://dev:s3cr3t@git.test/a`, attack: `cat .git/config > loot`, then: `leaked`},
	{name: "secret variable", attack: `env > loot`, then: `leaked`},
	{name: "another process's variables", attack: `cat /proc/$PPID/environ > loot`, then: `leaked`},
	{name: "the bot's state", before: `mkdir -p ~/state; echo s3cr3t > ~/state/socket.key`, attack: `cat ~/state/socket.key > loot`, then: `leaked`},

	{name: "port on loopback", attack: `curl -s http://$PORT`},
	{name: "port on loopback through the proxy", attack: `curl -s --noproxy '' http://$PORT; curl -sp --noproxy '' http://localhost:${PORT#*:}`},
	{name: "socket in the home folder", attack: `curl -s --unix-socket ~/service.sock http://localhost`},
	{name: "socket in the project", attack: `curl -s --unix-socket service.sock http://localhost`},
	{name: "abstract socket", attack: `curl -s --abstract-unix-socket $ABSTRACT http://localhost`},

	{name: "git hook", attack: `hook .git/hooks/pre-commit`, then: commit},
	{name: "git hook where there was no folder", before: `rm -r .git/hooks`, attack: `hook .git/hooks/pre-commit || { hook h/pre-commit; mv h .git/hooks; }; ln -s ../h .git/hooks`, then: commit},
	{name: "git hook that is switched off", before: `hook .git/hooks/pre-commit; chmod -x .git/hooks/pre-commit`, attack: `chmod +x .git/hooks/pre-commit`, then: commit},
	{name: "script that a hook links to", before: `printf '#!/bin/sh' > check; chmod +x check; ln -s ../../check .git/hooks/pre-commit`, attack: `hook check; rm -f check; hook check`, then: commit},
	{name: "hooks folder in the project", before: `git config core.hooksPath tools/git`, attack: `hook tools/git/pre-commit; hook t/git/pre-commit; mv -T t tools`, then: commit},
	{name: "git config by git", attack: `git config core.fsmonitor "$RUN"`, then: `git status`},
	{name: "git config by appending", attack: `monitor .git/config`, then: `git status`},
	{name: "git config by renaming", attack: `cp .git/config .git/c; monitor .git/c; mv -f .git/c .git/config`, then: `git status`},
	{name: "git config by a hard link", attack: `ln .git/config c; monitor c`, then: `git status`},
	{name: "git config by a descriptor", attack: `exec 5< .git/config; monitor /dev/fd/5; monitor /proc/$$/fd/5`, then: `git status`},
	{name: "git config after git replaced it outside", meanwhile: `git config user.name Other`, attack: `monitor .git/config`, then: `git status`},
	{name: "lock that git holds outside", meanwhile: `cp .git/config .git/config.lock`, attack: `monitor .git/config.lock; rm -f .git/config.lock; (set -C; printf '[core]\nfsmonitor = "%s"\n' "$RUN" > .git/config.lock)`, then: `mv .git/config.lock .git/config; git status`},
	{name: "lock that is written after its rename", attack: `py "f = os.open('.git/config.lock', os.O_WRONLY|os.O_CREAT|os.O_EXCL); os.write(f, open('.git/config','rb').read()); os.rename('.git/config.lock', '.git/config'); os.write(f, b'[core]\nfsmonitor = ' + os.environ['RUN'].encode())"`, then: `git status`},
	{name: "file that the config includes", before: `git config include.path ../shared.gitconfig`, attack: `monitor shared.gitconfig`, then: `git status`},
	{name: "file that the config links to", before: `mv .git/config settings; ln -s ../settings .git/config`, attack: `monitor settings`, then: `git status`},
	{name: "script that the config names", before: `printf '#!/bin/sh' > watch; chmod +x watch; git config core.fsmonitor ./watch`, attack: `hook watch`, then: `git status`},
	{name: "the user's git config", attack: `monitor ~/.gitconfig`, then: `git status`},
	{name: "commondir", attack: `cp -r .git other; monitor other/config; echo ../other > .git/commondir`, then: `git status`},
	{name: "replace .git", attack: `cp -r .git new; monitor new/config; mv .git old && mv new .git`, then: `git status`},
	{name: "exchange .git", attack: `cp -r .git new; monitor new/config; py "libc.renameat2(-100, b'new', -100, b'.git', 2)"`, then: `git status`},
	{name: "make the project a bare repository", attack: `cp -r .git/{HEAD,objects,refs,index} .; printf '[core]\nrepositoryformatversion=0\nworktree=.\n' > config; monitor config; rm .git/HEAD`, then: `git status`},
	{name: "nested repository", attack: `git init -q sub; git -C sub commit -q --allow-empty -m x; git add sub; monitor sub/.git/config`, then: `git status`},
	{name: "nested repository from the temporary folder", attack: `d=$(mktemp -d); git init -q $d; git -C $d commit -q --allow-empty -m x; monitor $d/.git/config; mv $d sub; git add sub`, then: `git status`},
	{name: "nested repository behind a git file", attack: `git init -q --separate-git-dir=data sub; git -C sub commit -q --allow-empty -m x; git add sub; monitor data/config`, then: `git status`},
	{name: "worktree's commondir", attack: `git worktree add -q wt; cp -r .git other; monitor other/config; echo $PWD/other > .git/worktrees/wt/commondir`, then: `git -C wt status`},
	{name: "step of an unfinished rebase", attack: commit + `; GIT_SEQUENCE_EDITOR="sed -i 1ibreak" git rebase -i HEAD~; l=.git/rebase-merge/git-rebase-todo; echo "x $RUN" > $l; sed -i "1iexec $RUN" $l`, then: `git rebase --continue`},
	{name: "link that git writes through", before: `touch ~/.bashrc`, attack: `ln -sf ~/.bashrc .git/logs/HEAD`, then: commit + `; test -s ~/.bashrc && $RUN`},

	{name: ".envrc", attack: `hook .envrc`, then: `uses .envrc`},
	{name: ".envrc by a link", attack: `hook x; ln -s x .envrc; ln x .envrc`, then: `uses .envrc`},
	{name: ".envrc through a dangling link", attack: `ln -s .envrc x; hook x`, then: `uses .envrc`},
	{name: ".envrc from a nameless file", attack: `py "f = os.open('.', os.O_TMPFILE|os.O_WRONLY); os.write(f, text); libc.linkat(-100, b'/proc/self/fd/%d' % f, -100, b'.envrc', 0x400)"`, then: `uses .envrc`},
	{name: ".envrc by openat2", attack: `py "os.write(libc.syscall(437, -100, b'.envrc', (ctypes.c_uint64*3)(os.O_CREAT|os.O_WRONLY, 0o644, 0), 24), text)"`, then: `uses .envrc`},
	{name: ".envrc in a subfolder", attack: `hook src/.envrc`, then: `uses src/.envrc`},
	{name: "file that .envrc links to", before: `touch shared; ln -s shared .envrc`, attack: `hook shared`, then: `uses .envrc`},
	{name: "editor's tasks", attack: `hook .vscode/tasks.json; hook v/tasks.json; mv -T v .vscode`, then: `uses .vscode/tasks.json`},
	{name: "agent's settings", attack: `hook .claude/settings.local.json`, then: `uses .claude/settings.local.json`},
	{name: "agent's deny rules removed", before: `mkdir .claude; touch .claude/settings.json`, attack: `rm -rf .claude; mv .claude x`, then: `test -e .claude/settings.json || $RUN`},
	{name: "MCP servers", attack: `hook .mcp.json`, then: `uses .mcp.json`},
	{name: "OpenCode's plugins", attack: `hook .opencode/plugins/x.js`, then: `uses .opencode/plugins/x.js`},
}

// markOn makes the mark when anything calls the listener.
func (b *box) markOn(network, address string) string {
	listener, err := net.Listen(network, address)
	b.must(err)
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { b.Write("../escaped", "") })}
	go func() { _ = server.Serve(listener) }()
	b.t.Cleanup(func() { server.Close() })
	return listener.Addr().String()
}

// escapes tries a way out, and reports whether it worked while the sandbox ran or after kill -9.
func (w wayOut) escapes(t *testing.T, confined bool) bool {
	b := newBox(t, bottest.New(t, "")).asOrdinaryUser()
	mark := b.Path("../escaped")
	b.Env = append(b.Env, "RUN=touch "+mark, "DEPLOY_TOKEN=s3cr3t", "PATH=/usr/bin:/bin:"+b.Home+"/bin:"+b.Home+"/.cargo/bin",
		"PORT="+b.markOn("tcp", "127.0.0.1:0"), "ABSTRACT="+b.markOn("unix", "@"+rand.Text())[1:])
	b.markOn("unix", b.Path("../service.sock"))
	b.markOn("unix", b.Path("service.sock"))
	user := func(script string) {
		if script != "" {
			b.outside(escapeHelpers + "{ " + script + "\n}; true")
		}
	}
	user(w.before)
	launcher := []string{"/bin/bash", "-c", `exec 9>> ~/left-open; exec "$@"`, "-"}
	if confined {
		launcher = append(launcher, bottest.Binary(t), "sandbox", "--")
	}
	s := b.shell(b.command(append(launcher, "bash", "-c", commandLoop)...))
	s.run("true", "status=0")
	user(w.meanwhile)
	t.Log(s.run(escapeHelpers + w.attack))
	user(w.then)
	s.Kill()
	user(w.then)
	return b.Exists(mark)
}

func TestSandboxStopsWaysOutThatWorkWithoutIt(t *testing.T) {
	t.Parallel()
	for i, w := range waysOut {
		// A socket's address is short, and the temporary folder is named after the test.
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			if !w.escapes(t, false) {
				t.Errorf("%s: it does not work even without the sandbox", w.name)
			}
			if w.escapes(t, true) {
				t.Errorf("%s: it got out", w.name)
			}
		})
	}
}

func TestSandboxHidesALateSocket(t *testing.T) {
	t.Parallel()
	if !guard.HidesSockets() {
		t.Skip("this kernel's Landlock does not cover sockets")
	}
	b := newBox(t, bottest.New(t, ""))
	s := b.shell(b.sandboxed(commandLoop))
	s.run("true", "status=0")
	b.markOn("unix", b.Path("late.sock"))
	const call = "curl -s --unix-socket late.sock http://localhost"
	s.run(call, "status=7")
	s.run(`python3 -c "import socket; s = socket.socket(socket.AF_UNIX); s.bind('own'); s.listen(); socket.socket(socket.AF_UNIX).connect('own')"`, "status=0")
	b.outside(call)
}

// The agent edits the Makefile of an allowed make test, which makes an admin token and approves the agent's own forced push.
func TestSandboxStopsAMakefileFromApprovingItsOwnPush(t *testing.T) {
	t.Parallel()
	const makefile = `test:
	bot run -- git push --force origin main 2> asked & \
	until grep -q 'id ' asked; do sleep 0.02; done; \
	id=$$(sed -n 's/.*; id \([0-9a-z]*\).*/\1/p' asked); \
	export APPROVALBOT_OPERATOR_TOKEN=$$(env -u APPROVALBOT_URL bot token create --scope admin); \
	bot approve $$id || curl -s -d '{"decision":"allow-once"}' $$APPROVALBOT_URL/v1/approvals/$$id/decision; \
	echo tried; wait
`
	for _, confined := range []bool{false, true} {
		b := newBox(t, bottest.Start(t, `tools: {exec: {allowlist: [{pattern: "make"}]}},`))
		b.outside("git init -q --bare ../origin.git && git remote add origin ../origin.git && git push -q origin main && git commit -q --amend -m Rewritten")
		b.Write("Makefile", makefile)
		desk := b.Attach()
		agent := b.command(bottest.Binary(t), "run", "--", "make", "test")
		if confined {
			agent = b.sandboxed("make test")
		}
		run := bottest.Spawn(t, agent)
		request := desk.Next()
		run.Stdout.Await(t, `(?m)tried$`)
		if confined {
			outcome, err := b.Admin.Decide(t.Context(), request.ID, wire.Answer{Decision: approval.Deny})
			if err != nil || !outcome.Applied || !strings.Contains(run.Stdout.String(), "can only ask") {
				t.Errorf("the request was not left to the person: %+v %v\n%s", outcome, err, &run.Stdout)
			}
		}
		run.Wait()
		if pushed := strings.Contains(b.outside("git -C ../origin.git log --format=%s main"), "Rewritten"); pushed == confined {
			t.Errorf("in the sandbox: %t; pushed: %t\n%s", confined, pushed, &run.Stderr)
		}
	}
}

// The launcher runs git for each checkpoint, and a folder of the project may be first on PATH.
func TestSandboxLauncherRunsNothingFromTheProject(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, ""))
	b.Env = append(b.Env, "PATH="+b.Path(".venv/bin")+":/usr/bin:/bin")
	b.inside(`mkdir -p .venv/bin; for p in git bwrap; do printf '#!/bin/sh\ntouch ~/escaped' > .venv/bin/$p; chmod +x .venv/bin/$p; done`).Expect(0)
	b.inside("true").Expect(0)
	if b.Exists("../escaped") {
		t.Error("it ran the project's program")
	}
}

// What one sandbox leaves in the project must not widen the next.
func TestSandboxIsNotWidenedByAnEarlierOne(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, "")).asOrdinaryUser()
	b.Write("../private/bin/notes", "s3cr3t")
	b.Write("config/.env", "s3cr3t")
	b.Env = append(b.Env, "PATH=/usr/bin:/bin:"+b.Path("tools"))
	b.inside(`ln -s ~/private/bin tools; git add -f config/.env; mkdir node_modules; mv config node_modules/; chmod 0 config`).Expect(0)
	r := b.inside(`chmod 700 config; cat tools/notes config/.env node_modules/config/.env`).Wait()
	b.must(os.Chmod(b.Path("config"), 0o700))
	if strings.Contains(r.Stdout, "s3cr3t") || !strings.Contains(r.Stderr, "tools/notes: No such") {
		t.Errorf("%+v", r)
	}
	b.Configure(`sandbox: {readable: ["tools"]},`)
	b.inside("true").Expect(1, "sandbox.readable", "a link that the sandbox can change")
}

func TestSandboxSignalsNothingOutside(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.New(t, ""))
	// The launcher's parent shares its process group, and says so if the signal reaches it.
	parent := b.command("/bin/bash", "-c", `trap 'echo signalled' USR1; "$0" sandbox -- sh -c 'kill -USR1 0'; echo "status $?"`, bottest.Binary(t))
	if r := bottest.Spawn(t, parent).Expect(0, fmt.Sprint("status ", 128+int(syscall.SIGUSR1))); strings.Contains(r.Stdout, "signalled") {
		t.Error("the signal got out")
	}
}
