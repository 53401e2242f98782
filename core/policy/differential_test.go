package policy

import (
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/setting"
	"approvalbot/core/policy/shell"
)

var (
	shellRounds = flag.Int("shell.rounds", 150, "allowed commands to replay in real shells")
	shellSeed   = flag.Uint64("shell.seed", 1, "seed for those commands")
)

// recordingStandIn writes its own path and arguments to a file of its own.
const recordingStandIn = "#!/bin/sh\nprintf '%s\\0' \"$0\" \"$@\" > \"$RECORDS/$$\"\n"

// awkwardLine makes text that is close to a plain command, and full of what shells disagree on.
func awkwardLine(random *rand.Rand, depth int) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	noise := func() string {
		return pick(" ", " ", "\t", "\n", "\r", "\\\n", "\\\r\n", "\\", "\\\\", "'", `"`, "''", `""`, "#", " #", " # ", ";", "&", "|", "$", "`", "(", ")",
			"{", "}", ",", "..", "[", "]", "*", "?", "~", "=", ":", "!", "<", ">", "2>&1", ">/dev/null", "&>/dev/null", "$'", `$"`, "${", "$(", "$X", "${X}", "$$",
			"\u00a0", "\v", "\f", "é", "a", "b=", "1", "-v", "%n", "evil", " evil ", ";evil;", "$(evil)", "a[$(evil)]", "--", "\x01", "\x7f")
	}
	var b strings.Builder
	for n := 1 + random.IntN(3); n > 0; n-- {
		b.WriteString(pick("", "", "", "", "CI=1 ", "PATH=. ", "env ", "nice -n 1 ", "timeout 9 ", "env CI=1 "))
		if depth < 2 && random.IntN(6) == 0 {
			b.WriteString(pick("sh", "bash") + " -c " + exchange.Quote(awkwardLine(random, depth+1), false))
		} else {
			b.WriteString(pick("good", "good", "good", "filter", "echo", "test", "printf", "cd sub", "cd ..", "./local", "false"))
		}
		for words := random.IntN(3); words > 0; words-- {
			mark := pick("", "", "", "'", `"`)
			b.WriteString(" " + mark)
			for parts := 1 + random.IntN(4); parts > 0; parts-- {
				b.WriteString(noise())
			}
			b.WriteString(mark)
		}
		if n > 1 {
			b.WriteString(pick(";", " && ", "||", " | ", "\n", noise()))
		}
	}
	return b.String()
}

// foreseen reports whether a program that really ran is a call in the plan, with the same literal arguments.
func foreseen(p *shell.Plan, ran []string) bool {
	return slices.ContainsFunc(p.Calls, func(c *shell.Call) bool {
		if c.Role != shell.Runs || c.Guessed || c.Program.Name != pathname.Base(ran[0]) {
			return false
		}
		want := shell.Texts(c.Args())
		if i := shell.FirstExpanding(c.Args()); i >= 0 {
			return len(ran) > i && slices.Equal(ran[1:1+i], want[:i])
		}
		return slices.Equal(ran[1:], want)
	})
}

func TestRealShellsRunOnlyWhatPolicySaw(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("good echo test printf cd false ~/project/local", `"harmlessEnv":["CI"]`, `"writableDirs":["none"]`,
		`"safeBins":["filter"]`, `"safeBinProfiles":{"filter":{"maxPositional":2}}`))
	standIns, records := w.root+"/standins", w.root+"/records"
	for _, name := range []string{standIns + "/good", standIns + "/filter", standIns + "/evil", "local"} {
		w.write(name, recordingStandIn)
	}
	for _, name := range []string{"good", "sub/good", "sub/local", "../local"} {
		w.write(name, "#!/bin/sh\nexec "+standIns+"/evil\n")
	}
	w.exec.SafeBinTrustedDirs = []setting.TrustedDir{setting.TrustedDir(standIns)}
	w.host.Machine.Path = standIns + ":/usr/bin:/bin"
	rules, random := w.rules(), rand.New(rand.NewPCG(*shellSeed, 0))
	must(t, os.Mkdir(records, 0o755))
	listing := func() (names []exchange.DirEntry) {
		for _, dir := range []string{w.home, w.project, w.project + "/sub"} {
			entries, err := w.host.List(dir)
			must(t, err)
			names = append(names, entries...)
		}
		return names
	}
	before, launches := listing(), 0

	replay := func(p *shell.Plan, program, text string) (runs []string) {
		cmd := exec.Command(program, "-c", text)
		cmd.Dir, cmd.Env = w.project, []string{"PATH=" + w.host.Machine.Path, "HOME=" + w.home, "RECORDS=" + records, "X=1 ;evil"}
		if _, err := cmd.CombinedOutput(); cmd.ProcessState == nil {
			t.Fatal(err)
		}
		entries, err := os.ReadDir(records)
		must(t, err)
		for _, entry := range entries {
			data, err := os.ReadFile(records + "/" + entry.Name())
			must(t, err)
			must(t, os.Remove(records+"/"+entry.Name()))
			ran := strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
			launches++
			if !foreseen(p, ran) {
				t.Errorf("%s ran %q for %q", program, ran, text)
			}
			runs = append(runs, pathname.Base(ran[0]))
		}
		if !slices.Equal(listing(), before) {
			t.Fatalf("%s made a file for %q", program, text)
		}
		slices.Sort(runs)
		return runs
	}
	for round := 0; round < *shellRounds; {
		w.query.Command.Text = awkwardLine(random, 0)
		v := rules.Judge(on(w.query, w.host))
		if v.Outcome != exchange.Allow {
			continue
		}
		round++
		p := shell.Read(*w.query.Command, lookup.New(w.host))
		launch, err := host.Recheck(v.Binding, w.host)
		must(t, err)
		replay(p, "/bin/sh", p.Command.Text) // dash, on Debian
		if written, pinned := replay(p, "bash", p.Command.Text), replay(p, "bash", launch.Text); !slices.Equal(written, pinned) {
			t.Errorf("%q ran %v, but once pinned as %q it ran %v", p.Command.Text, written, launch.Text, pinned)
		}
	}
	if launches < *shellRounds {
		t.Errorf("the stand-ins ran only %d times", launches)
	}
}

func FuzzJudge(f *testing.F) {
	random := rand.New(rand.NewPCG(2, 0))
	for range 50 {
		f.Add(awkwardLine(random, 0))
	}
	for i, c := range readLines[labelledCase](f, "testdata/cases.jsonl") {
		if i%3 == 0 {
			f.Add(c.Command)
		}
	}
	for _, text := range []string{"git commit -m \"$(cat <<'E'\na\nE\n)\"", "for d in a b; do rm -r $d/{x,y}; git $d; done", "A=1 git push | sudo tee /etc/x"} {
		f.Add(text)
	}
	for word := range strings.FieldsSeq("if then elif else fi do done for case esac select until while time coproc function let export nameref") {
		f.Add(word + " ls")
	}
	exec := labelledProfiles(f)["dev"]
	exec.Denylist, exec.WritableDirs, exec.StrictInlineEval = []setting.Entry{{Pattern: "rm"}}, []string{"build"}, new(true)
	rules := compile(f, exec)
	f.Fuzz(func(t *testing.T, text string) {
		for _, cmd := range []exchange.Command{{Text: text}, {Argv: strings.Fields(text)}} {
			cmd.Cwd, cmd.Launcher = "/tmp/empty", exchange.ByAgent
			v := rules.Judge(Query{Command: &cmd, Facts: host.Survey(cmd, debian{})})
			if s := v.Span; v.Reason == "" || s != nil && (s.Start < 0 || s.Start > s.End || s.End > len(cmd.Display())) {
				t.Fatalf("got %+v at %v", v, s)
			}
			checkWays(t, rules, cmd)
			if v.Outcome == exchange.Deny {
				continue
			}
			launch, err := host.Recheck(v.Binding, debian{})
			must(t, err)
			if v.Outcome == exchange.Allow {
				before := started(cmd)
				cmd.Text, cmd.Argv = launch.Text, launch.Argv
				if after := started(cmd); !slices.Equal(after, before) {
					t.Fatalf("%q became %q once pinned as %+v", before, after, launch)
				}
			}
		}
	})
}

// started has a line for each program that a command may start.
func started(cmd exchange.Command) (lines []string) {
	for _, c := range shell.Read(cmd, lookup.New(debian{})).Calls {
		if c.Role == shell.Runs {
			lines = append(lines, c.Program.Name+" "+shell.Joined(c.Args()))
		}
	}
	return lines
}

// checkWays holds the ways of asking to their order, and to the same verdict from facts as from the host.
func checkWays(t *testing.T, rules *Rules, cmd exchange.Command) {
	t.Helper()
	facts, got := host.Survey(cmd, debian{}), map[exchange.Way]exchange.Outcome{}
	for _, way := range []exchange.Way{exchange.Strict, exchange.Follow, exchange.Dialog, exchange.Inside, exchange.Leave} {
		q := Query{Command: &cmd, Asking: exchange.Asking{Way: way}}
		v := rules.Judge(on(q, facts))
		got[way] = v.Outcome
		if live := rules.Judge(on(q, debian{})); v.Outcome > live.Outcome || v.Irreversible && v.Offers != nil {
			t.Fatalf("way %q: got %+v from facts, and %+v from the host", way, v, live)
		}
		for _, span := range v.Leaves {
			if span.Start >= span.End || span.End > len(cmd.Display()) {
				t.Fatalf("%v leaves", span)
			}
		}
	}
	if got[exchange.Dialog] != min(got[exchange.Strict], got[exchange.Follow]) || got[exchange.Leave] == exchange.Allow || (got[exchange.Strict] == exchange.Deny) != (got[exchange.Inside] == exchange.Deny) {
		t.Fatalf("got %v", got)
	}
}
