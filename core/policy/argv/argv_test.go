package argv

import (
	"fmt"
	"strings"
	"testing"
)

var spec = Spec{
	Bool:     []string{"-a", "-q", "-f", "--quiet", "--line", "--fold"},
	Value:    []string{"-n", "--lines"},
	Optional: []string{"-U", "--color"},
	Denied:   []string{"-f", "--follow"},
	Numbers:  true,
}

func render(s Spec, line string) string {
	var out []string
	for token, fault := range s.Scan(strings.Fields(line)) {
		if fault != "" {
			out = append(out, fmt.Sprintf("%d! %s %s", token.Index, token.Flag, fault))
			continue
		}
		out = append(out, fmt.Sprintf("%d:%s=%s", token.Index, token.Flag, token.Value))
	}
	return strings.Join(out, " ")
}

func TestScanReadsArgumentsAsGetoptDoes(t *testing.T) {
	for line, want := range map[string]string{
		"-aq x -":           "0:-a= 0:-q= 1:=x 2:=-",
		"-an5 -n -f":        "0:-a= 0:-n=5 2:-n=-f",
		"--lines=5 --lines": "0:--lines=5 1! --lines needs a value",
		"--lines= x":        "0:--lines= 1:=x",
		"--color x -U3 -U":  "0:--color= 1:=x 2:-U=3 3:-U=",
		"-- -f --":          "1:=-f 2:=--",
		"-n -- -a":          "1:-n=-- 2:-a=",
		"-20 -5f":           "0:-NUM=20 1! -5 is not a known read-only flag",
		"--qu --line":       "0:--quiet= 1:--line=",
		"--lin":             "0! --lin is an ambiguous abbreviation",
		"--fol":             "0! --fol is an ambiguous abbreviation",
		"x --foll":          "0:=x 1! --follow is a denied flag",
		"-af":               "0:-a= 0! -f is a denied flag",
		"--quiet=1":         "0! --quiet takes no value",
		"--=x":              "0! -- is not a known read-only flag",
	} {
		if got := render(spec, line); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestAbbreviationsAndNumbersCanBeOff(t *testing.T) {
	strict := spec
	strict.Exact, strict.Numbers = true, false
	for _, line := range []string{"--qu", "-20"} {
		if got := render(strict, line); !strings.Contains(got, string(Unknown)) {
			t.Errorf("%s: %s", line, got)
		}
	}
}

func TestScanDoesNotAllocate(t *testing.T) {
	args := []string{"-aqn5", "--qui", "--color=never", "x"}
	allocs := testing.AllocsPerRun(10, func() {
		for token := range spec.Scan(args) {
			_ = token
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func FuzzScan(f *testing.F) {
	f.Add("-an5 --lines 3 -- x")
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		for tok, fault := range spec.Scan(args) {
			if fault == "" && (tok.Flag == "-f" || tok.Flag == "--follow" || !strings.HasSuffix(args[tok.Index], tok.Value)) {
				t.Fatalf("%q yields %+v", args, tok)
			}
			if fault != "" && !strings.HasPrefix(args[tok.Index], "-") {
				t.Fatalf("%q blames operand %d", args, tok.Index)
			}
		}
	})
}
