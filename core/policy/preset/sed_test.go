package preset

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

var (
	printingScripts = []string{
		"10,20p", "1p;$p", "5,+3p", "0~2p", "/a/,/b/p", "/a\\/w/I!d", "/^def w/,/^$/ { p; }", "10q", "=", "l 40", "1!G;h;$!d",
		"s/a/w x/g", "s|/|;w|2p", "s/[[:space:]]*$//", "s/[^]a]/[/", "y/ab/ew/", "/a/{n;p}", "1p\n2p",
	}
	otherScripts = []string{
		"w x", "1W x", "r x", "R x", "e", "1e id", "s/a/b/w x", "s/a/b/e", "s/a/b/gew x", "s/a/b/ w x", "p;w x", "p\nw x", "/a/{w x\n}",
		"s/[/]/g;s/w x/", "/[/p;/]/w x", "s/[[./.]]/b/", "s/a\\\\/b/w x/", "1a p", ":a;w x", "b;w x", "#\nw x", "\\,a,w x", "s/a/b", "1", "pw x",
	}
)

func TestSedScriptsPassOnlyIfTheyPrint(t *testing.T) {
	for _, script := range printingScripts {
		if !sedPrints(script) {
			t.Errorf("%q is refused", script)
		}
	}
	for _, script := range otherScripts {
		if sedPrints(script) {
			t.Errorf("%q is accepted", script)
		}
	}
}

// sandboxRejects asks GNU sed whether a script has a command that touches a file or launches a program.
func sandboxRejects(script string) bool {
	cmd := exec.Command("sed", "--sandbox", "-n", "-e", script)
	cmd.Env = []string{"LC_ALL=C"}
	out, _ := cmd.CombinedOutput()
	return bytes.Contains(out, []byte("sandbox mode"))
}

func needGNUSed(tb testing.TB) {
	if !sandboxRejects("w /dev/null") {
		tb.Skip("sed is not GNU sed")
	}
}

func TestGNUSedFindsNoFileCommandInAcceptedScripts(t *testing.T) {
	t.Parallel()
	needGNUSed(t)
	pieces := strings.Fields(`s/ s| y/ / / / / | \ [ ] [^ [: :] [:alpha:] ; ; p g w e r x 1 , { } !`)
	random := rand.New(rand.NewPCG(1, 2))
	for accepted := 0; accepted < 200; {
		script := ""
		for range 4 + random.IntN(10) {
			script += pieces[random.IntN(len(pieces))]
		}
		if strings.ContainsAny(script, "wer") && strings.ContainsAny(script, `[\`) && sedPrints(script) {
			accepted++
			if sandboxRejects(script) {
				t.Errorf("%q is accepted", script)
			}
		}
	}
}

func FuzzSedScript(f *testing.F) {
	needGNUSed(f)
	for _, script := range append(printingScripts, otherScripts...) {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if sedPrints(script) && strings.ContainsAny(script, "wWrRe") && sandboxRejects(script) {
			t.Fatalf("%q is accepted", script)
		}
	})
}
