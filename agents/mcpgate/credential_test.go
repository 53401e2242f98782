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

func TestTheCardShowsArgumentsWithoutEscapesAndNoKeyTwice(t *testing.T) {
	p := Proxy{Requester: Requester{Host: host.New(os.Getenv), Cwd: t.TempDir()}}
	got, err := p.describe(message{tool: "run", arguments: []byte(`{"run":"\u0072m <x>","n":12345678901234567890,"z":[ [ 0 ] ]}`)}, "files", "files")
	if want := "\"n\": 12345678901234567890\n\"run\": \"rm <x>\"\n\"z\": [[0]]"; err != nil || got.Detail != want {
		t.Errorf("got %s, %v", got.Detail, err)
	}
	if _, err := p.describe(message{tool: "read", arguments: []byte(`{"path":"a","path":"~/.ssh/id"}`)}, "files", "files"); err == nil {
		t.Error("a key that is given twice was accepted")
	}
}
