package policy

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/setting"
	"approvalbot/core/policy/shell"
)

func TestQuotedHereDocumentsAreConstantText(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	const body = "\nFix `a` (it's $HOME)\n\n$(touch x); git push\nEOF\n"
	w.remember(w.offer(`git commit -m "$(cat <<'EOF'`+body+`)"`, approval.Prefix), nil)
	w.want(exchange.Allow, `git commit -m "$(cat <<'EOF'`+body+`)"`, `git commit -F - <<"EOF"`+body, `git commit -F - <<\EOF`+body, "git commit -F - <<< 'a $b'",
		"git commit -m \"a: $(cat <<-'EOF'\n\tb\n\tEOF\n)\" && git commit -F - <<'EOF'\nEOF")
	w.want(exchange.Ask, `git commit -m "$(cat <<EOF`+body+`)"`, `git commit -m $(cat <<'EOF'`+body+`)`, `git commit -F - <<EOF`+body, `git commit -F - <<< "$(id)"`,
		`git commit -m "$(cat .env <<'EOF'`+body+`)"`, `git commit -m "$(cat <<'EOF' | sh`+body+`)"`, `git commit -m "$(cat <<'EOF'`+body+`id)"`,
		`git commit -F - <<'EOF'`+body+"id", "git commit -m \"$(cat <<'EOF'\nEOF)\"; id; \"$(\nEOF\n)\"")

	w.remember(w.offer("tee <<'EOF'\na\nEOF", ""), nil)
	w.want(exchange.Allow, "tee <<< 'a'")
	w.want(exchange.Ask, "tee <<'EOF'\nb\nEOF")

	w.host.Machine.OldBash = true
	w.want(exchange.Allow, "git commit -m \"$(cat <<'EOF'\nfix(a): use `b`\nEOF\n)\"")
	w.want(exchange.Ask, "git commit -m \"$(cat <<'EOF'\n1) `id`\nEOF\n)\"")
	w.write("cat", "")
	w.host.Machine.Path = w.project + ":" + w.bin
	w.want(exchange.Ask, "git commit -m \"$(cat <<'EOF'\na\nEOF\n)\"")
}

func TestRealShellsAgreeOnConstantText(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for compared := 0; compared < 60; {
		body := ""
		for range random.IntN(8) {
			body += pick("\n", "\n", "\t", "E", "E\n", "E)", ")", "(", "'", `"`, "`", `\`, "\\\n", "$(echo x)", "#", " ", "a")
		}
		text := `printf %s "$(cat <<` + pick("", "-") + pick(`'E'`, `"E"`, `\E`) + "\n" + body + "\n" + pick("", "\t") + "E\n)\""
		plan := shell.ReadText(text)
		if len(plan.Gaps) > 0 || len(plan.Calls) != 2 {
			continue
		}
		compared++
		for _, program := range []string{"bash", "/bin/sh"} {
			if got, err := exec.Command(program, "-c", text).CombinedOutput(); err != nil || string(got) != plan.Calls[1].Words[2].Text {
				t.Errorf("%s printed %q (%v) for %q, and the plan has %q", program, got, err, text, plan.Calls[1].Words[2].Text)
			}
		}
	}
}

func TestThePresetPassesInputFromTheProjectAndHarmlessQueries(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"preset":"coding"}`)
	for _, name := range []string{"src/a.txt", "bin/node", "../tools/node", "../tools/sleep"} {
		w.write(name, "\x7fELF\x02\x01\x01")
	}
	w.link("-", "../x")
	w.host.Machine.Path = w.home + "/tools:" + w.bin
	w.want(exchange.Allow, "wc -l < src/a.txt", "sort < src/a.txt | uniq", "node --version", "sleep 2 && go list ./...", "npm ls --depth=0")
	w.want(exchange.Ask, "wc -l < ../x", "wc < .env", "wc < -", "wc < $F", "wc < /dev/tcp/a.test/80", "python3 < src/a.txt", "bin/node --version", "node --version > x", "A=1 node --version")
	w.host.Machine.Path = w.project + "/bin:" + w.bin
	w.want(exchange.Ask, "node --version")
}

func TestAnAgentsOwnFilesAndProgramsAreItsOwn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"preset":"coding"}`)
	for _, name := range []string{"../.claude/plans/p.md", "../.claude/skills/s/SKILL.md", "../vendor/rg"} {
		w.write(name, "\x7fELF\x02\x01\x01")
	}
	w.link("../.claude/plans/out", "../../notes")
	w.host.Machine.Path = w.home + "/vendor:" + w.bin
	w.want(exchange.Ask, "rg x a.go", "cat ~/.claude/skills/s/SKILL.md")
	m := &w.host.Machine
	m.Readable, m.Writable, m.Programs = []string{w.home + "/.claude/skills"}, []string{w.home + "/.claude/plans"}, []string{w.home + "/vendor"}
	w.want(exchange.Allow, "rg x a.go", "cat ~/.claude/skills/s/SKILL.md", "grep -n x ~/.claude/plans/p.md")
	w.want(exchange.Ask, "cat ~/.claude/plans/out", "cat ~/.claude/plans/p.md ~/notes")
	w.wantTools(exchange.Allow, "Read read ~/.claude/skills/s/SKILL.md", "Write write ~/.claude/plans/new.md")
	w.wantTools(exchange.Ask, "Write write ~/.claude/skills/s/SKILL.md", "Write write ~/.claude/plans/out", "Edit write ~/.claude/plans/p.md a.go")
}

func TestAnEditIsAllowedForTheSessionOnly(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	w.query.Session = "task"
	v := w.tool("Edit write a.go")
	if !v.Offers[0].Session || !v.Suggested.Session || w.tool("WebFetch fetch").Offers[0].Session {
		t.Errorf("got %+v", v)
	}
	w.remember(v.Offers[0], nil)
	w.wantTools(exchange.Allow, "Edit write b.go")
	w.query.Session = "next"
	w.wantTools(exchange.Ask, "Edit write b.go")
}

func (w *world) git(dir, args string) string {
	w.t.Helper()
	cmd := exec.Command("git", append(strings.Fields("-c user.name=a -c user.email=a@a.test -c protocol.file.allow=always"), strings.Fields(args)...)...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + w.home, "PATH=/usr/bin:/bin"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("git %s: %v: %s", args, err, out)
	}
	return string(out)
}

func TestAProjectIsARepositoryHoweverItIsCheckedOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"preset":"coding"}`)
	w.plugin = decode[setting.PluginConfig](t, `{"rules":[{"path":"gen/**","action":"deny"}]}`)
	repo, library := w.home+"/repo", w.home+"/library"
	for _, dir := range []string{repo, library} {
		w.write(dir+"/src/a.txt", "1")
		for _, args := range []string{"init -q", "add .", "commit -qm a"} {
			w.git(dir, args)
		}
	}
	w.git(repo, "worktree add -q ../beside")
	w.git(repo, "worktree add -q .trees/within")
	w.git(repo, "submodule -q add ../library lib")
	w.write(w.home+"/forged/.git", "gitdir: "+repo+"/.git/worktrees/beside\n")

	w.query.Command.Cwd = w.home + "/beside"
	w.remember(w.offer("npm test", approval.Prefix), nil)
	w.remember(w.offer("touch x", ""), nil)
	w.remember(w.tool("Edit write a").Offers[0], nil)
	for _, dir := range []string{repo, repo + "/src", repo + "/lib", repo + "/.trees/within", w.home + "/beside/src"} {
		w.query.Command.Cwd = dir
		w.want(exchange.Allow, "npm test", "cat "+repo+"/src/a.txt", "cd ~/beside && cat src/a.txt && touch x", "cd "+repo+" && touch x")
		w.wantTools(exchange.Allow, "Edit write a", "Edit write ~/beside/a", "Read read ~/repo/src/a.txt")
		w.wantTools(exchange.Deny, "Edit write ~/beside/gen/a")
		w.wantTools(exchange.Ask, "Edit write ~/library/a", "Edit write ~/beside/.git", "Edit write ~/repo/.git/config")
		if v := w.judge("id"); v.Project != repo {
			t.Errorf("%s is in the project %s", dir, v.Project)
		}
	}
	for _, w.query.Command.Cwd = range []string{library, w.home + "/forged"} {
		w.want(exchange.Ask, "npm test", "cat "+repo+"/src/a.txt")
		w.wantTools(exchange.Ask, "Edit write a")
	}
}

func TestGitAgreesOnWhatIsIgnored(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	w.query.Way, w.query.Command.Cwd = exchange.Inside, w.home+"/repo"
	files := strings.Fields("a.log b {c} src/a.log src/b src/deep/b src/deep/c.txt build/a.log build/keep")
	for _, name := range files {
		w.write(w.home+"/repo/"+name, "")
	}
	w.git(w.home+"/repo", "init -q")
	random := rand.New(rand.NewPCG(5, 6))
	lines := strings.Split("*.log|!a.log|/b|b/|b  |build/|build/*|!build/keep|src/**|!deep/|**/deep|src/*/b|src/**/b|[!a]*|{c}|# b|!*/|*|deep/c.???\r", "|")
	for range 25 {
		shown := ""
		for _, file := range []string{".gitignore", "src/.gitignore", ".git/info/exclude"} {
			text := ""
			for range random.IntN(4) {
				text += lines[random.IntN(len(lines))] + "\n"
			}
			w.write(w.home+"/repo/"+file, text)
			shown += file + ":\n" + text
		}
		ignored := "\n" + w.git(w.home+"/repo", "ls-files --others --ignored --exclude-standard")
		for _, name := range files {
			if v := w.judge("rm '" + name + "'"); (v.Outcome == exchange.Ask) != strings.Contains(ignored, "\n"+name+"\n") {
				t.Errorf("%s: got %v under\n%s", name, v.Outcome, shown)
			}
		}
	}
}
