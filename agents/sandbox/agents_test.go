//go:build linux

package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAgentsKeepTheFlagsThatTheUserGave(t *testing.T) {
	for given, want := range map[string]string{
		"node --no-warnings /x/gemini.js -p go": "node --no-warnings /x/gemini.js --approval-mode=yolo -p go",
		"gemini --approval-mode=plan":           "gemini --approval-mode=plan",
		"codex exec -s read-only":               "codex --dangerously-bypass-hook-trust exec -s read-only",
		"npm install codex":                     "npm install codex",
		"node --version":                        "node --version",
	} {
		argv := strings.Fields(given)
		a, argument := agentFor(argv, environ{"HOME": "/h"})
		if got := strings.Join(a.commandLine(argv, argument), " "); got != want {
			t.Errorf("%s became %s", given, got)
		}
	}
}

func TestOnlyTheAgentsOwnLoginAndProvidersGoInside(t *testing.T) {
	dir := t.TempDir()
	config := "# base_url = \"https://old.test\"\n[model_providers.a]\nbase_url = 'https://Models.test/v1'\nenv_key = \"TEAM_KEY\"\n"
	if err := os.WriteFile(filepath.Join(dir, "config.toml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	env := parseEnviron(strings.Fields("HOME=/h CODEX_HOME=" + dir + " OPENAI_BASE_URL=http://localhost:11434 LANG=C GIT_AUTHOR_NAME=Dev TEAM_KEY=1 OPENAI_API_KEY=1 " +
		"ANTHROPIC_API_KEY=1 GH_TOKEN=1 PGPASSWORD=1 DATABASE_URL=postgres://u:hunter22@db.test/a SSH_AUTH_SOCK=/s https_proxy=x APPROVALBOT_URL=x BOTS=1"))
	hosts, login := codex(env).providers(env)
	if got := fmt.Sprint(hosts[len(hosts)-2:]); got != "[{localhost 11434} {models.test 443}]" {
		t.Errorf("the hosts end in %s", got)
	}
	var kept []string
	for _, pair := range env.confined(login, []string{"BOTS"}).list() {
		kept = append(kept, strings.Split(pair, "=")[0])
	}
	if want := strings.Fields("CODEX_HOME GIT_AUTHOR_NAME HOME LANG OPENAI_API_KEY OPENAI_BASE_URL TEAM_KEY"); !slices.Equal(kept, want) {
		t.Errorf("kept %v", kept)
	}
}

func TestADownloadedGitFileMountsNoOtherRepository(t *testing.T) {
	home := trace(t.TempDir()).real
	for path, text := range map[string]string{"app/.git": "gitdir: ../other/.git", "other/.git/HEAD": "ref: refs/heads/main"} {
		path = filepath.Join(home, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if p, err := findProject(home+"/app", home); err == nil || !strings.Contains(err.Error(), "git worktree repair") {
		t.Errorf("%+v, %v", p, err)
	}
}
