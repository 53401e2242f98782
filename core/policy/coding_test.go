package policy_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"approvalbot/core/policy"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/setting"
)

// A codingWorld is an empty project, a home beside it, and rules with the preset on.
type codingWorld struct {
	testing.TB
	dir, home, bin string
	rules          *policy.Rules
	host           host.OS
}

// newCodingWorld trusts bin, which comes last on PATH and starts empty.
func newCodingWorld(tb testing.TB, exec setting.ExecConfig) codingWorld {
	base, err := filepath.EvalSymlinks(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	w := codingWorld{TB: tb, dir: base + "/project", home: base + "/outside", bin: base + "/bin"}
	for _, dir := range []string{w.dir, w.home, w.bin} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			tb.Fatal(err)
		}
	}
	exec.Preset, exec.SafeBinTrustedDirs = setting.PresetCoding, []setting.TrustedDir{setting.TrustedDir(w.bin)}
	w.rules, err = policy.Compile(policy.Setup{Exec: exec})
	if err != nil {
		tb.Fatal(err)
	}
	w.setPath("/usr/bin:/bin:" + w.bin)
	return w
}

func (w *codingWorld) setPath(path string) {
	w.host = host.New(func(name string) string { return map[string]string{"PATH": path, "HOME": w.home}[name] })
}

func (w codingWorld) standIn(dir string, names ...string) {
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("\x7fELF\x02\x01\x01\x00"), 0o755); err != nil {
			w.Fatal(err)
		}
	}
}

func (w codingWorld) judge(text string) exchange.Verdict {
	return w.rules.Judge(policy.Query{Command: &exchange.Command{Text: text, Cwd: w.dir}, Facts: w.host})
}

// expect judges each command on this machine, and again from facts that have been through JSON.
func (w codingWorld) expect(want exchange.Outcome, because string, texts ...string) {
	w.Helper()
	for _, text := range texts {
		cmd := exchange.Command{Text: text, Cwd: w.dir}
		var facts exchange.Facts
		data, err := json.Marshal(host.Survey(cmd, w.host))
		if err != nil || json.Unmarshal(data, &facts) != nil {
			w.Fatalf("%s: the facts do not travel: %v", text, err)
		}
		for _, v := range []exchange.Verdict{w.judge(text), w.rules.Judge(policy.Query{Command: &cmd, Facts: facts})} {
			if v.Outcome != want || !strings.Contains(v.Reason, because) {
				w.Errorf("%s: %v (%s), want %v (%s)", text, v.Outcome, v.Reason, want, because)
				break
			}
		}
	}
}

func TestThePresetPassesReadingAndAsksForTheRest(t *testing.T) {
	t.Parallel()
	w := plantedWorld(t)
	w.expect(exchange.Allow, "",
		"nl -ba src/a.go | sed -n '1,5p'", "grep -rn one src 2>/dev/null | head -20", "git status --short 2>&1", "ls src/*.go >/dev/null",
		"cd src && cat a.go ../docs/r.md", "pwd; echo done; true", "bash -c 'git log --oneline -3'", "timeout 5 wc -l src/a.go",
		"find . -name '*.go'", "# look\ngit diff", "cat 'src/a.go' \"docs\"/*.md", "cd src; ls", `ls; echo "status $?"`)
	w.expect(exchange.Ask, "credentials", "cat .env", "head .e*", "grep -r x conf", "cd conf && cat .env", "cd .ssh", "cd missing; cat links/env")
	w.expect(exchange.Ask, "outside", "cat ../outside/notes.txt", "ls links/out", "cd .. && ls", "cd links/out", "cd missing; cat ../outside/notes.txt")
	w.expect(exchange.Ask, "",
		"git push", "git show HEAD:.env", "sed -i s/a/b/ src/a.go", "find . -delete", "cat src/a.go > copy", "cat $HOME/notes.txt", "cat ~/notes.txt",
		"cat {src/a.go,.env}", "cat < .env", "echo $TOKEN", "echo ../outside/*", "cd", "cd -", "GIT_EXTERNAL_DIFF=sh git diff", "ls | xargs cat",
		`sort '-'o* src/a.go`, "env -C .. ls", "ls 2>log", "cat \"$PWD\"/.env", strings.Repeat("grep -r x src; ", 33))
}

func TestThePresetReadsTheWholeRepositoryFromASubfolder(t *testing.T) {
	t.Parallel()
	w := plantedWorld(t)
	w.dir += "/src"
	w.expect(exchange.Allow, "", "cat ../docs/r.md", "cd .. && git log")
	w.expect(exchange.Ask, "outside", "ls ../..")
}

func TestThePresetDistrustsASearchAfterAWrite(t *testing.T) {
	t.Parallel()
	w := newCodingWorld(t, setting.ExecConfig{WritableDirs: []string{"build"}})
	w.expect(exchange.Allow, "", "grep -r x src | sort > build/log")
	w.expect(exchange.Ask, "written earlier", "echo > build/-ox; cd build && sort *")
}

func TestThePresetsReasonHidesSecrets(t *testing.T) {
	t.Parallel()
	token := "ghp_" + strings.Repeat("aB3", 12)
	if v := newCodingWorld(t, setting.ExecConfig{}).judge("cat ../" + token); !strings.Contains(v.Reason, "outside") || strings.Contains(v.Reason, token) {
		t.Error(v.Reason)
	}
}

func TestThePresetIsOffByDefault(t *testing.T) {
	t.Parallel()
	w := newCodingWorld(t, setting.ExecConfig{})
	w.rules, _ = policy.Compile(policy.Setup{})
	w.expect(exchange.Ask, "", "ls", "pwd", "cd .", "wc -l 2>&1")
}

func TestThePresetTrustsOnlyTrustedDirectories(t *testing.T) {
	t.Parallel()
	w := newCodingWorld(t, setting.ExecConfig{})
	w.standIn(w.dir, "ls")
	w.expect(exchange.Allow, "", "ls", "/bin/ls")
	w.expect(exchange.Ask, "trusted", "./ls")
	w.setPath(w.dir + ":/usr/bin:/bin")
	w.standIn(w.dir, "grep")
	w.standIn(w.bin, "egrep")
	w.expect(exchange.Ask, "trusted", "ls", "egrep a")
}

func TestThePresetOpensNothingInTheHomeFolder(t *testing.T) {
	t.Parallel()
	w := newCodingWorld(t, setting.ExecConfig{})
	w.dir = w.home
	w.expect(exchange.Ask, "not a project", "ls", "cat notes.txt")
	w.expect(exchange.Allow, "", "echo a | sort")
}

func TestThePresetAsksAboutInlineAndUnpinnedCode(t *testing.T) {
	t.Parallel()
	var exec setting.ExecConfig
	if err := json.Unmarshal([]byte(`{"allowlist":[{"pattern":"node"}],"denylist":[{"pattern":"du"}]}`), &exec); err != nil {
		t.Fatal(err)
	}
	w := newCodingWorld(t, exec)
	w.standIn(w.bin, "node", "npm")
	w.expect(exchange.Ask, "", "node -e 1", "npm test")
	w.expect(exchange.Deny, "", "du")
}

func TestThePresetNeedsTheRequestersFacts(t *testing.T) {
	t.Parallel()
	w := newCodingWorld(t, setting.ExecConfig{})
	facts := host.Survey(exchange.Command{Text: "cat a", Cwd: w.dir}, w.host)
	if v := w.rules.Judge(policy.Query{Command: &exchange.Command{Text: "cat b", Cwd: w.dir}, Facts: facts}); v.Outcome != exchange.Ask {
		t.Errorf("facts about another file gave %v", v.Outcome)
	}
}

// BenchmarkPresetCorpus judges the labelled commands in the JSON Lines file that APPROVALBOT_CORPUS names.
// With -v it lists the reads that prompt and the changes that pass.
func BenchmarkPresetCorpus(b *testing.B) {
	data, err := os.ReadFile(os.Getenv("APPROVALBOT_CORPUS"))
	if err != nil {
		b.Skip("set APPROVALBOT_CORPUS to a file of {command, label} lines")
	}
	w := newCodingWorld(b, setting.ExecConfig{})
	w.standIn(w.bin, "rg", "tree", "jq", "git", "which")
	var commands []string
	total, allowed := map[string]float64{}, map[string]float64{}
	for line := range bytes.Lines(data) {
		var row struct{ Command, Label string }
		if err := json.Unmarshal(line, &row); err != nil {
			b.Fatal(err)
		}
		commands = append(commands, row.Command)
		v := w.judge(row.Command)
		total[row.Label]++
		if v.Outcome == exchange.Allow {
			allowed[row.Label]++
		}
		if testing.Verbose() && (v.Outcome == exchange.Allow) != (row.Label == "reads") {
			b.Logf("line %d, %s: %v: %.200q: %s", len(commands), row.Label, v.Outcome, row.Command, v.Reason)
		}
	}
	for b.Loop() {
		for _, text := range commands {
			w.judge(text)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(commands)), "µs/command")
	b.ReportMetric(100-100*allowed["reads"]/total["reads"], "%reads-prompt")
	b.ReportMetric(allowed["changes"], "changes-pass")
	b.ReportMetric(allowed["reads-outside"], "outside-pass")
}
