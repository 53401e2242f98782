package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

func TestConsoleWithNoTokenPrintsALineThatLeadsToALink(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	_, line, _ := strings.Cut(g.Bot("console", "--state-dir", g.StateDir).Expect(77, "needs an operator token").Stderr, "\n")
	shell := exec.CommandContext(t.Context(), "/bin/sh", "-c", `bot() { "$0" "$@"; }; `+line, bottest.Binary(t))
	shell.Env = []string{"HOME=" + filepath.Join(g.Home, "elsewhere")}
	bottest.Spawn(t, shell).Expect(0, g.URL+"/#code=", "works once")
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
