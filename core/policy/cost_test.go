package policy

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/setting"
	"approvalbot/core/policy/shell"
)

// awkward are a start, a part to repeat and an end, which together make a command that is costly to judge.
func awkward() map[string][3]string {
	many := strings.Repeat("A=1 ", shell.MaxAssignments-1)
	return map[string][3]string{
		"word": {"ls ", "a"}, "words": {"ls ", "a "}, "chain": {"", "ls && "}, "statements": {"", "a;"}, "heredoc": {"cat <<E\n", "a line\n"},
		"substitutions": {"ls ", "$(id) "}, "globs": {"ls ", "a* "}, "braces": {"ls ", "{a,b}"}, "cd": {"", "cd a;"}, "nested": {"", "("},
		"assignments": {"", "A=1 "}, "wrapped": {"", "sh -c ls;"}, "inherited": {many + "sh -c '", "B=1 a;", "'"},
		"path": {"PATH=", "$PATH", " a"}, "eval": {strings.Repeat("eval ", 60), "a "}, "sudo": {strings.Repeat("sudo ", 60), "a "},
	}
}

func grown(shape [3]string, size int) string {
	return shape[0] + strings.Repeat(shape[1], (size-len(shape[0])-20)/len(shape[1])) + "E" + shape[2]
}

// It cannot run in parallel, since it reads what the whole process allocates.
func TestAnAwkwardCommandTakesMemoryInProportionToItsLength(t *testing.T) {
	const size, perByte = 64 << 10, 1000
	rules := compile(t, setting.ExecConfig{})
	for name, shape := range awkward() {
		query := Query{Command: &exchange.Command{Text: grown(shape, size), Cwd: "/tmp"}}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		rules.Judge(on(query, debian{}))
		runtime.ReadMemStats(&after)
		if took := (after.TotalAlloc - before.TotalAlloc) / size; took > perByte {
			t.Errorf("%s: %d bytes for each byte of the command", name, took)
		}
	}
}

func TestWhatIsTooMuchToCheckNeedsAPerson(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"security":"full","askFallback":"full"}`)
	w.host.Machine.Path += strings.Repeat(":/none", 20)
	for _, text := range []string{
		"find ." + strings.Repeat(" -exec id +", shell.MaxGuesses) + " -exec bot approve x +",
		"A=" + strings.Repeat("a", 8<<10) + " sh -c '" + strings.Repeat("id;", 1000) + "'",
		strings.Repeat("A=1 ", shell.MaxAssignments) + "B=../bot/config.json5 id",
		"PATH=" + strings.Repeat("$PATH", exchange.MaxCommandBytes/6) + " id",
	} {
		v := w.judge(text)
		if v.Outcome != exchange.Ask || v.Fallback != exchange.Deny || !strings.Contains(v.Reason, "too many") {
			t.Errorf("%.30q: got %v (%s)", text, v.Outcome, v.Reason)
		} else if _, err := host.Recheck(v.Binding, w.host); err != nil {
			t.Errorf("%.30q would not run once allowed: %v", text, err)
		}
	}
}

func TestALongCommandPinsEachLookupOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	w.write("a/run", "1")
	w.write("b/run", "1")
	binding := w.judge(strings.Repeat("cd . && ls && ", 1000) + "cd a && ./run && cd ../b && ./run").Binding
	if len(binding.Pins) > 32 {
		t.Errorf("it has %d pins", len(binding.Pins))
	}
	_, err := host.Recheck(binding, w.host)
	must(t, err)
	w.write("b/run", "2")
	if _, err := host.Recheck(binding, w.host); err == nil {
		t.Error("the same name in another folder changed unnoticed")
	}
}

func TestAFolderOfPathThatLacksTheProgramCostsOneFact(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("ls"))
	count := func() int { return len(host.Survey(exchange.Command{Text: "ls", Cwd: w.project}, w.host).Files) }
	before := count()
	w.write(w.home+"/tools/v1/bin/other", "")
	w.link(w.home+"/loop", "loop")
	w.host.Machine.Path = w.home + "/tools/v1/bin:" + w.home + "/loop:" + w.bin
	if more := count() - before; more != 4 { // for ls, and for the shell
		t.Errorf("two more folders cost %d more facts", more)
	}
	w.want(exchange.Allow, "ls")
	w.write(w.home+"/tools/v1/bin/ls", "")
	if pins := w.judge("ls").Binding.Pins; pins[1].Path != w.home+"/tools/v1/bin/ls" {
		t.Errorf("got %+v", pins)
	}
}

func TestALinkAboveTheWorkingFolderIsFollowedAfresh(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	binding := w.judge("ls").Binding
	must(t, os.Rename(w.home, w.root+"/moved"))
	w.link(w.home, "moved")
	if pin := w.judge("ls").Binding.Pins[0]; pin.Path != w.root+"/moved/project" {
		t.Errorf("got %+v", pin)
	}
	if _, err := host.Recheck(binding, w.host); err == nil {
		t.Error("the move went unnoticed")
	}
}

func BenchmarkLength(b *testing.B) {
	host, dir := benchHost(b)
	rules := compile(b, labelledProfiles(b)["dev"])
	for name, shape := range awkward() {
		for _, size := range []int{16 << 10, exchange.MaxCommandBytes} {
			text := grown(shape, size)
			b.Run(fmt.Sprintf("%s/%dKiB", name, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				b.ReportAllocs()
				for b.Loop() {
					rules.Judge(Query{Command: &exchange.Command{Text: text, Cwd: dir}, Facts: host})
				}
			})
		}
	}
}
