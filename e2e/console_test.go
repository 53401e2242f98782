package e2e

import (
	"cmp"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

func TestConsoleTakesOneStepForAPersonAndNoneForAnAgent(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	g.Bot("console").Expect(77, "needs an operator token")
	g.Bot("token", "list").Expect(0, "No tokens")
	for range 2 {
		cmd := g.Command("console")
		terminal, err := pty.Start(cmd)
		if err != nil {
			t.Fatal(err)
		}
		shown, _ := io.ReadAll(terminal) // a terminal whose program has ended gives an error
		if err := cmp.Or(cmd.Wait(), terminal.Close()); err != nil || !strings.HasPrefix(string(shown), g.URL+"/#code=") {
			t.Fatalf("%v: %s", err, shown)
		}
	}
	if tokens := g.Bot("token", "list").Expect(0).Stdout; strings.Count(tokens, "admin") != 1 {
		t.Errorf("the tokens are:\n%s", tokens)
	}
}

func TestConsoleLinkUsesThePublicAddress(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `gateway: {publicUrl: "https://approvals.example.com"}`)
	var link wire.ConsoleLink
	err := json.Unmarshal([]byte(g.Operator("console", "--json").Expect(0).Stdout), &link)
	_, code, found := strings.Cut(link.URL, "https://approvals.example.com/#code=")
	if err != nil || !found || link.ExpiresAt.IsZero() || strings.Contains(g.Process.Stderr.String(), code) {
		t.Errorf("%+v: %v", link, err)
	}
}
