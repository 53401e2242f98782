package mcpgate

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"approvalbot/core/policy/host"
)

func TestOnlyACredentialsContentIsKeptOffTheCard(t *testing.T) {
	p := Proxy{Requester: Requester{Host: host.New(os.Getenv), Cwd: t.TempDir()}}
	if err := cmp.Or(os.WriteFile(filepath.Join(p.Cwd, ".env"), nil, 0o600), os.Symlink(".env", filepath.Join(p.Cwd, "link"))); err != nil {
		t.Fatal(err)
	}
	for path, shown := range map[string]bool{"notes.txt": true, ".env": false, "link": false} {
		got, err := p.describe(message{tool: "edit", arguments: []byte(`{"edits":[{"newText":"A=plum"}],"path":"` + path + `"}`)}, "files", "files")
		if err != nil || strings.Contains(got.Detail, "plum") != shown || !strings.Contains(got.Detail, path) {
			t.Errorf("%s: got %s, %v", path, got.Detail, err)
		}
	}
}
