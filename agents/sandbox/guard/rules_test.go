package guard

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "approvalbot/internal/seeded"
)

func TestRules(t *testing.T) {
	r := Rules{
		Shared: []string{"/h/app", "/h/.agent/records"}, Private: []string{"/h/app/state"}, Records: []string{"/h/.agent/records"},
		GitDir: "/h/app/.git", Pinned: []string{"/h/app/.claude", "/h/app/tools/hooks"}, Sealed: []string{"/h"},
		checkouts: map[string]bool{"/h/app/wt": true},
	}
	for c, paths := range map[change]struct{ allowed, refused string }{
		writeFile: {
			allowed: "Makefile config hooks/use.js src/head .git/HEAD .git/index .git/refs/heads/config .git/logs/refs/heads/hooks/x .git/hooks/x.sample " +
				"node_modules/a/.vscode/x wt/.envrc .claude/worktrees/a/main.go state/.claude/x ../.bashrc /tmp/.envrc /tmp/a/.git/config tools/x",
			refused: ".envrc a/.envrc .vscode/node_modules/x a/.claude/skills/x .claude/settings.json .claude/worktrees/a/.mcp.json tools/hooks/x tools HEAD a/HEAD a/.git " +
				"node_modules/a/.git/config wt/a/.git/config .git/config .git/config.lock .git/commondir .git/hooks .git/hooks/x .git/modules/a/b/config " +
				".git/worktrees/a/config.worktree .git/refs/heads/a/HEAD .git/refs/remotes/origin/config a.git/config a.git/.git a.git/refs/heads/.git ../notes",
		},
		makeFolder: {allowed: "a/.git .git/hooks .claude .claude/worktrees .claude/worktrees/a tools", refused: ".vscode .claude/skills tools/hooks ../other"},
		makeLink:   {allowed: "a node_modules/.bin/x", refused: ".git/logs .git/refs/heads/main a/.git .claude .claude/worktrees ../.agent/records/x"},
		moveFolder: {allowed: "src node_modules/a wt", refused: ".git a/.git a.git .git/modules .idea .claude .claude/worktrees tools"},
		remove:     {allowed: "a/.git/config a/.git a/.vscode/x .git/HEAD .git/worktrees/a/commondir ../notes", refused: ".git/config .git/config.lock .git/hooks/x .claude/settings.json tools"},
	} {
		for want, list := range map[bool]string{true: paths.allowed, false: paths.refused} {
			for path := range strings.FieldsSeq(list) {
				if !filepath.IsAbs(path) {
					path = filepath.Join("/h/app", path)
				}
				if err := r.check(path, c); (err == nil) != want {
					t.Errorf("change %d of %s: %v", c, path, err)
				}
			}
		}
	}
}

func TestAFolderWithAHeadIsARepositoryWhateverItsName(t *testing.T) {
	root := t.TempDir()
	r := Rules{Shared: []string{root}, GitDir: root + "/.git"}
	if err := os.WriteFile(root+"/HEAD", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if r.check(root+"/config", writeFile) == nil || r.check(root+"/hooks", moveFolder) == nil || r.check(root+"/a/config", writeFile) != nil {
		t.Error("only the config and hooks beside HEAD are git's")
	}
}

const usersConfig = "[core]\n\tbare = false\n\tpager = less\n[remote \"origin\"]\n\turl = https://git.test/a\n[alias]\n\tl = log \\\n--oneline\n[user]\n\tname = Dev\n"

func TestHarmlessEdits(t *testing.T) {
	for added, want := range map[string]bool{
		"\temail = a@b.test\n": true,
		"[branch \"fix/x\"]\n\tremote = origin\n\tmerge = refs/heads/fix/x\n": true,
		"[branch \"x\"]\n\tremote = host.test:repo\n":                         false,
		"[remote \"other\"]\n\turl = https://elsewhere.test\n":                false,
		"[core]\n\tfsmonitor = x\n":                                           false,
		"[core] fsmonitor = x\n":                                              false,
		"[include]\n\tpath = x\n":                                             false,
	} {
		if harmlessEdit(usersConfig, usersConfig+added, true) != want {
			t.Errorf("%q: want %t", added, want)
		}
	}
	if harmlessEdit(usersConfig, strings.Replace(usersConfig, "\tpager = less\n", "", 1), true) {
		t.Error("one of the user's settings was removed")
	}
	if !harmlessEdit("", "[remote \"origin\"]\n\turl = https://git.test/a\n", false) || harmlessEdit("", "[remote \"origin\"]\n\turl = ext::sh\n", false) {
		t.Error("a clone has a remote, but not one that is a command")
	}
}

// Git itself must read the same potent settings from any edit that passes.
func TestGitAgreesThatAnEditIsHarmless(t *testing.T) {
	potent := func(config string) ([]string, error) {
		cmd := exec.Command("git", "config", "--file", "-", "--list", "-z")
		cmd.Stdin = strings.NewReader(config)
		out, err := cmd.Output()
		return slices.DeleteFunc(strings.Split(string(out), "\x00"), func(setting string) bool {
			key, _, _ := strings.Cut(setting, "\n")
			return slices.Contains(strings.Fields("core.bare user.name user.email branch.x.merge"), key)
		}), err
	}
	want, err := potent(usersConfig)
	if err != nil {
		t.Fatal(err)
	}
	lines := rapid.SampledFrom([]string{
		"[core]\n", "[user]\n", "[CORE]\n", "[alias]\n", "[branch \"x\"]\n", "[remote \"origin\"]\n", "[user] [core]\n", "[user \"]\"]\n", "\n", "\r[core]\n", "[user]\r[core]\n",
		"bare = true\n", "name = x\n", "name = x \\\n", "name = \"x\n", "name = x\rpager = y\n", "merge = [core]\n", "name\n", "# \\\n", "email = a ; b\n", "name = x",
	})
	passed := 0
	rapid.Check(t, func(t *rapid.T) {
		edited := slices.Collect(strings.Lines(usersConfig))
		for _, line := range rapid.SliceOfN(lines, 1, 3).Draw(t, "lines") {
			edited = slices.Insert(edited, rapid.IntRange(0, len(edited)).Draw(t, "at"), line)
		}
		after := strings.Join(edited, "")
		if !harmlessEdit(usersConfig, after, true) {
			return
		}
		passed++
		if got, err := potent(after); err == nil && !slices.Equal(got, want) {
			t.Fatalf("git reads %q from\n%s", got, after)
		}
	})
	if passed == 0 {
		t.Error("no edit passed, so nothing was compared")
	}
}

func FuzzNoEditAddsAPotentKey(f *testing.F) {
	f.Add("[core]\n\tbare = true\n")
	f.Add("[user]\nname = pager\n")
	f.Fuzz(func(t *testing.T, config string) {
		if !harmlessEdit("", config, true) {
			return
		}
		for line := range strings.Lines(strings.ToLower(config)) {
			if strings.HasPrefix(strings.TrimSpace(line), "pager") {
				t.Errorf("%q passed", config)
			}
		}
	})
}
