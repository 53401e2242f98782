package policy

import (
	"os"
	"strings"
	"testing"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
)

func TestTheGuardSeesAllThatAShellMakesOfAGlob(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("cat cp cd"))
	w.link("[x]", "../bot/config.json5")
	w.link("é", "../bot/config.json5")
	w.want(exchange.Ask,
		"cat ../b[[=o=]]t/config.json5", "cat ../b[[.o.]]t/config.json5", "cat ../b[[:lower:]]t/config.json5", "cat ../b[]o]t/config.json5",
		"cat ../b["+strings.Repeat("o", pathname.MaxPath)+"]t/config.json5",
		"cd .. && cat .*/bot/config.json5", // dash matches the folder itself
		"cat ?", "cat ??",                  // a character or a byte, by the locale
		"cat [x]", "cp a ../bot/state/unmatched*", // with no match, the pattern is the name
	)
	w.want(exchange.Allow, "cat ../b[a-z]/config.json5", "cat ../bot/?", "cat ../bot/*.txt", `cat "`+strings.Repeat("$A ", pathname.MaxPath)+`"`)
}

func TestALinkTooDeepToLookAtNeedsAPerson(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("cat"))
	root, err := os.OpenRoot(w.project)
	must(t, err)
	defer root.Close()
	// The kernel takes this path from the project, but not from the root.
	deep := strings.Repeat(strings.Repeat("d", 199)+"/", 20) + strings.Repeat("d", 80)
	must(t, root.MkdirAll(deep, 0o700))
	must(t, root.Symlink(w.home+"/bot/config.json5", deep+"/link"))
	if v := w.rules().Judge(Query{Command: &exchange.Command{Text: "cat " + deep + "/link", Cwd: w.project}, Facts: w.host}); v.Outcome != exchange.Ask {
		t.Errorf("got %v (%s)", v.Outcome, v.Reason)
	}
}

func TestTheDenylistFollowsEveryMentionOfPath(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"security":"full","denylist":[{"pattern":"/**/bin/rm"}]}`)
	w.want(exchange.Deny, "PATH=/x:$PATH rm a", "PATH=x$PATH:${PATH} rm a")
}
