package preset

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// A project is a folder named "project" with a sibling named "outside".
type project struct {
	*testing.T
	root string
	env  map[string]string
}

// newProject takes "name", "name=content" and "name->target".
func newProject(t *testing.T, files ...string) project {
	t.Parallel()
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := project{t, base + "/project", map[string]string{}}
	p.write(append(files, "../outside/notes", "src/a.go=a\n")...)
	return p
}

func (p project) write(files ...string) {
	for _, file := range files {
		name, content, _ := strings.Cut(file, "=")
		name, target, isLink := strings.Cut(name, "->")
		name = filepath.Join(p.root, name)
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if err == nil && isLink {
			err = os.Symlink(target, name)
		} else if err == nil {
			err = os.WriteFile(name, []byte(content), 0o644)
		}
		if err != nil {
			p.Fatal(err)
		}
	}
}

func (p project) git(lines ...string) (out string) {
	for _, line := range lines {
		cmd := exec.Command("git", strings.Fields("-c user.name=t -c user.email=t@example.com -c protocol.file.allow=always "+line)...)
		cmd.Dir, cmd.Env = p.root, []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
		output, err := cmd.CombinedOutput()
		if err != nil {
			p.Fatalf("git %s: %v\n%s", line, err, output)
		}
		out = strings.TrimSpace(string(output))
	}
	return out
}

func (p project) commit() { p.git("init -q", "add -f .", "commit -qm one") }

func (p project) judge(line string) *Refusal {
	p.Helper()
	use, r := checkLine(line)
	if r != nil {
		p.Fatalf("%s: %s", line, r.Reason)
	}
	site := Site{Root: p.root, Dir: p.root, Protected: []string{p.root + "/state"}, Getenv: func(k string) string { return p.env[k] }}
	return Confine(site, use)
}

func (p project) allows(lines ...string) {
	p.Helper()
	for _, line := range lines {
		if r := p.judge(line); r != nil {
			p.Errorf("%s: %s", line, r.Reason)
		}
	}
}

func (p project) asks(because string, lines ...string) {
	p.Helper()
	for _, line := range lines {
		if r := p.judge(line); r == nil || !strings.Contains(r.Reason, because) {
			p.Errorf("%s: got %+v, want a refusal with %q", line, r, because)
		}
	}
}

func TestReadingStaysInsideTheProject(t *testing.T) {
	p := newProject(t, "out->../outside", "in->src", "alias->.env", "loop->loop", "dangling->/no/such", "secrets/main.go")
	p.allows("cat in/a.go", "cat src/../missing", "cat "+p.root+"/src/a.go", "cat ../project/src/a.go", "ls -R", "ls secrets", "diff /dev/null -")
	p.asks("outside", "cat ../outside/notes", "ls ..", "ls out", "cat out/notes", "cat out/../x", "cat missing/../out/notes",
		"cat "+p.root+"-other/a", "cat dangling", "head src/a.go -n /etc/passwd", "find . -newer /etc/passwd", "grep -e x /etc/passwd")
	p.asks("credentials", "cat .env", "cat alias", "ls .ssh", "sed -n p src/server.key")
	p.asks("cannot follow", "cat loop")
	p.asks("/proc", "cat /proc/self/cwd/src/a.go")
	p.asks("gateway", "cat state/bot.db", "ls state")
}

func TestHomeAndSystemFoldersAreNoProject(t *testing.T) {
	for _, c := range [][3]string{
		{"/home/u/a", "/home/u/a/b", "/home/u/a"}, {"/home/u", "/home/u/a", "/home/u/a"}, {"/home/u", "/home/u", ""},
		{"/home", "/home", ""}, {"/", "/", ""}, {"", "/home/u/.ssh", ""}, {"", "/home/u/.config", ""}, {"", "/proc/1", ""}, {"", "/etc", ""},
	} {
		if got := Root(c[0], c[1], "/home/u"); got != c[2] {
			t.Errorf("Root(%q, %q) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
	use, _ := checkLine("ls")
	if Confine(Site{Dir: "/"}, use) == nil {
		t.Error("ls passes with no project")
	}
}

func TestEveryMatchOfAGlobIsJudged(t *testing.T) {
	p := newProject(t, ".env", "tls/a.pem", "odd/out->../../outside", "-oa.txt", "b.md")
	p.allows("cat src/*", "wc *.md", "cat *.none", "cat *nv", "grep -r --include=*.go x src", "find . -name *.go", "wc ./*.txt")
	p.asks("credentials", "cat .e*", "cat [.]en*", "cat t?s/*", "cat */*.pem")
	p.asks("outside", "cat odd/*", "cat odd/*/notes", "ls ../*", "ls src/.*/.*/outside")
	p.asks("flag", "sort *.txt")
	p.asks("quote it", "grep *.md src/a.go", "find . -name *.md")
	p.asks("**", "cat **/a.go")
}

func TestRecursiveGrepAsksOnlyIfItWouldOpenACredential(t *testing.T) {
	p := newProject(t, "conf/.env", "links/out->../../outside", "round/up->.", "state/db")
	p.allows("grep -r x src round", "grep -r --exclude-dir=conf --exclude-dir=links --exclude-dir=state x",
		"grep -r --include=*.go x conf", "grep -r --exclude=.env x conf", "diff -r src round", "grep x conf")
	p.asks("conf/.env", "grep -r x", "grep -r --exclude=a --include=*.go x conf", "grep -r --exclude=.env --include=.e* x conf", "diff src conf")
	p.asks("follow a link", "grep -R x links", "diff -r src links", "rg -L x links")
	p.asks("gateway", "grep -r --exclude-dir=conf --exclude-dir=links x")
	p.env["POSIXLY_CORRECT"] = "1"
	p.asks("conf/.env", "grep -r x conf --include=*.go")
}

func TestRipgrepSkipsHiddenAndIgnoredFiles(t *testing.T) {
	p := newProject(t, ".env", ".gitignore=node_modules/\r\n/top.pem\n!.env.example\n", "node_modules/a/ca.pem", "top.pem", "out->../outside")
	p.asks(".pem", "rg x") // .gitignore counts only in a repository
	p.git("init -q")
	p.allows("rg x", "rg -uu -t go x", "rg -uu -g *.{go,md} x", "rg --hidden -g !.env x", "rg --files -uu")
	p.asks(".env", "rg --hidden x", "rg -uu x", "rg -g * x", "rg -t sh x", "rg -g !.env -g .e* x", "rg -. -g #a x")
	p.asks("ca.pem", "rg -u x", "rg x node_modules")
	p.write("src/.ignore=!.e*\n", "src/deep/.env", "lib/top.pem")
	p.asks("src/deep/.env", "rg x src", "rg x src/deep")
	p.asks("lib/top.pem", "rg x lib")
	p.env["RIPGREP_CONFIG_PATH"] = "/any"
	p.asks(".env", "rg -t go x")
}

func TestASearchPastTheBoundAsks(t *testing.T) {
	p := newProject(t)
	for i := range maxEntries {
		if err := os.Link(p.root+"/src/a.go", p.root+"/src/"+strconv.Itoa(i)); err != nil {
			t.Fatal(err)
		}
	}
	for _, line := range []string{"grep -r x src", "cat src/*"} {
		if r := p.judge(line); r == nil || r.Reason != errTooMany.Error() {
			t.Errorf("%s: %+v", line, r)
		}
	}
}

func TestAJqFilterInAFileIsRead(t *testing.T) {
	p := newProject(t, "ok.jq=.a.env", "bad.jq=$ENV")
	p.allows("jq -rf ok.jq")
	p.asks("environment", "jq -nf bad.jq", "jq -nf -")
}

func TestRepositoryConfigThatLaunchesProgramsAsks(t *testing.T) {
	p := newProject(t)
	p.commit()
	config, _ := os.ReadFile(p.root + "/.git/config")
	for extra, because := range map[string]string{
		"[core]\nFsMonitor = sh":          "core.fsmonitor",
		"[diff \"a\"]\ntextconv=sh":       "diff.textconv",
		"[diff.a]\ncommand=sh":            "diff.command",
		"[filter \"a\"]\nclean = sh":      "filter.clean",
		"[pager]\nstatus = sh":            "pager.status",
		"[includeIf \"a\"]\npath = b":     "includeif.path",
		"[core]\nworktree = /":            "core.worktree",
		"[remote \"a\"]\npromisor = true": "remote.promisor",
		"[core] pager = sh":               "not understood",
		"[core]\na = \\\n[b]\npager = sh": "not understood",
	} {
		p.write(".git/config=" + string(config) + extra)
		p.asks(because, "git status")
	}
	p.write(".git/config=" + string(config) + "[core]\nhooksPath = hooks\n[filter \"lfs\"]\nprocess = git-lfs filter-process\n")
	p.allows("git status", "git -C src log -p")
	p.write("hooks/post-index-change")
	p.asks("hook", "git status")
}

func TestGitKeepsToTheProjectsOwnRepository(t *testing.T) {
	p := newProject(t)
	p.git("init -q ../outside", "-C ../outside add .", "-C ../outside commit -qm one")
	p.commit()
	p.git("init -q --bare bare", "worktree add -q ../linked", "submodule add -q ../outside sub")
	p.write("stolen/.git=gitdir: ../../outside/.git\n", "hollow/.git/HEAD=ref: refs/heads/a")
	p.asks("bare repository", "git -C bare log")
	p.asks("own, complete", "git -C stolen log", "git -C hollow log")
	p.asks("outside", "git -C .. log", "git diff ../outside/notes src/a.go")
	p.allows("git status")
	project{t, p.root + "/sub", nil}.allows("git log")
	project{t, filepath.Dir(p.root) + "/linked", nil}.allows("git status")
	project{t, p.root + "/src", nil}.asks("outside the project", "git log")
	p.git("-C sub config core.fsmonitor sh")
	p.asks("core.fsmonitor", "git status")
}

func TestGitDoesNotPrintTrackedCredentials(t *testing.T) {
	p := newProject(t, "conf/.env=secret\n", "conf/.a")
	p.asks("conf/.env", "git diff src conf")
	p.commit()
	for _, version := range []string{"2", "3", "4"} {
		p.git("update-index --skip-worktree conf/.a --index-version " + version)
		p.allows("git diff", "git log --stat", "git show --stat", "git show HEAD:src/a.go", "git log -p src", "git grep x -- *.go", "git blame src/a.go")
		p.asks("conf/.env", "git show", "git log -p", "git diff HEAD", "git diff --cached", "git grep x", "git show -- conf",
			"git log -p -- *nv", "git show -s "+p.git("rev-parse --short HEAD:conf/.env"), "git stash show -p")
	}
	p.write("conf/.env=changed\n")
	p.asks("conf/.env", "git diff")
	p.git("update-index --split-index")
	p.asks("split", "git status")
}

func TestATokenInTheGitConfigIsACredential(t *testing.T) {
	p := newProject(t)
	p.git("init -q", "remote add a ssh://git@example.com/a")
	lines := []string{"git remote -v", "git config remote.b.url", "git config --local -l", "cat .git/config", "grep -r x"}
	p.allows(lines...)
	p.env["HOME"] = p.root + "/../outside"
	p.write("../outside/.gitconfig=[url \"https://word@example.com/\"]\ninsteadOf = ssh://git@example.com/")
	p.asks("token", "git remote -v")
	delete(p.env, "HOME")
	p.git("remote add b https://user:word@example.com/b")
	p.asks("token", lines...)
	p.allows("git status", "git config user.name")
}
