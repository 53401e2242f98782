package preset

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// passesRipgrep judges arguments that no shell expands.
func (p project) passesRipgrep(texts ...string) bool {
	var args []Arg
	for _, text := range texts {
		args = append(args, Arg{Text: text})
	}
	use, refusal := Check("rg", args)
	return refusal == nil && Confine(Site{Root: p.root, Dir: p.root, Getenv: func(string) string { return "" }}, use) == nil
}

func TestCommonIgnoreLinesHideACredentialFromRipgrep(t *testing.T) {
	for lines, credential := range map[string]string{
		"/config/master.key": "config/master.key", "apps/*/.env": "apps/web/.env", "[Bb]in/": "bin/a.pem",
		"/log/*\n!/log/.keep": "log/a.key", ".env\n!.vscode/*": ".env", "**/.terraform/*": "infra/.terraform/a.tfstate",
		"vendor/bundle": "vendor/bundle/a/b.pem", ".idea/**/*.key": ".idea/a/b.key",
	} {
		t.Run(credential, func(t *testing.T) {
			p := newProject(t, ".git/HEAD", credential)
			p.asks(credential, "rg --hidden x")
			for _, file := range []string{".gitignore", ".git/info/exclude"} {
				p.write(".gitignore=", file+"="+lines)
				p.allows("rg --hidden x")
			}
		})
	}
}

func TestAGlobForOtherFilesLeavesAnIgnoredCredentialAlone(t *testing.T) {
	p := newProject(t, ".git/HEAD", ".gitignore=.env", ".env", "lib/.env", "alias->lib")
	for args, want := range map[string]bool{
		"src/** x": true, "*.spec.* x": true, "Dockerfile* x": true, "lib/** x": false, "alias/* x alias": false, "*env* x": false,
	} {
		if got := p.passesRipgrep(strings.Fields("-g " + args)...); got != want {
			t.Errorf("rg -g %s passes: %t", args, got)
		}
	}
}

func TestRipgrepOpensNoCredentialInASearchThatPasses(t *testing.T) {
	rg, err := exec.LookPath("rg")
	if err != nil {
		t.Skip("ripgrep is not installed")
	}
	p := newProject(t, ".git/info/exclude", "aa/bb/aa/x", "aa/aa/x", "bb/aa/x", "bb/bb/x", "link->aa")
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	glob := func() string {
		text := pick("", "", "/", "**/")
		for range random.IntN(3) {
			text += pick("aa", "bb", "*", "**", "[Aa]a", "[^a]a", "a*", "link") + "/"
		}
		return text + pick("aa", "bb", "aa/", "*", "**", "*/", "k.pem", "*.pem", "k.*")
	}
	passed := 0
	for range 300 {
		credential := pick("", "aa/", "bb/", "aa/aa/", "aa/bb/", "bb/aa/", "aa/bb/aa/") + "k.pem"
		files := []string{credential}
		for _, name := range []string{".gitignore", "aa/.gitignore", ".git/info/exclude"} {
			files = append(files, name+"="+pick(glob(), glob(), "")+"\n"+pick("!"+glob(), "", "", ""))
		}
		p.write(files...)
		args := slices.Concat([]string{"--hidden", "-L"}[:1+random.IntN(4)/3], strings.Fields(pick("--glob="+glob(), "")))
		root := pick(".", ".", p.root, "aa", "./aa/bb", "link")
		if p.passesRipgrep(append(args, "x", root)...) {
			passed++
			cmd := exec.Command(rg, append(args, "--files", root)...)
			cmd.Dir, cmd.Env = p.root, []string{}
			if out, _ := cmd.Output(); strings.Contains(string(out), "k.pem") {
				t.Errorf("rg %v %s passes, and opens a credential among %q", args, root, files)
			}
		}
		if err := os.Remove(p.root + "/" + credential); err != nil {
			t.Fatal(err)
		}
	}
	if passed < 50 {
		t.Errorf("only %d searches passed", passed)
	}
}
