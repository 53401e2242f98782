package mask_test

import (
	"slices"
	"strings"
	"testing"

	sh "mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"

	"approvalbot/core/mask"
	_ "approvalbot/internal/seeded"
)

var fragments = []string{
	" ", " ", " ", "\n", ";", " | ", " && ", "'", `"`, `\`, "$(", ")", "`", "#", ">", "<<E\n", "\nE\n", "{ ", ";}", ":", "@", "=",
	"rm", "rm ", "x", "x ", "TOKEN=", "TOKEN='", `TOKEN="`, "--token ", "--token=", "password: ", `"token": "`, "Authorization: Bearer ",
	"a://u:", "--token\n - ", `"--token", `, "patch <<E\n+++ .env\n", "secrets:\n a: ", "} > .env", "echo ", " | docker login --password-stdin", " > .env", "cat ", "token = ", "password: |\n ", "password:\n ", "&", "password is ", "IDENTIFIED BY ", "PASSWORD(", "@tcp(", "mysql -p", "sshpass -p ", "curl -u a:", "-----BEGIN PRIVATE KEY-----", "-----END",
}

// removals counts the commands named rm, as a real shell parser sees them.
func removals(text string) (count int, ok bool) {
	file, err := sh.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return 0, false
	}
	for node := range sh.Preorder(file) {
		if call, isCall := node.(*sh.CallExpr); isCall && len(call.Args) > 0 && call.Args[0].Lit() == "rm" {
			count++
		}
	}
	return count, true
}

func TestMaskingHidesNoCommandFromAShellParser(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOfN(rapid.SampledFrom(fragments), 2, 12).Draw(t, "fragments")
		text := strings.Join(slices.Insert(parts, rapid.IntRange(1, len(parts)).Draw(t, "at"), "rm "), "")
		shown := mask.Secrets(text)
		if again := mask.Secrets(shown); again != shown {
			t.Fatalf("%q became %q and then %q", text, shown, again)
		}
		if want, ok := removals(text); ok {
			if got, _ := removals(shown); got < want {
				t.Fatalf("%q runs rm %d times, but is shown as %q", text, want, shown)
			}
		}
	})
}
