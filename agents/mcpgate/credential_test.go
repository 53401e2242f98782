package mcpgate

import (
	"strings"
	"testing"
)

func TestOnlyACredentialsContentIsKeptOffTheCard(t *testing.T) {
	for path, shown := range map[string]bool{"notes.txt": true, ".env": false} {
		args, err := readArguments([]byte(`{"edits":[{"newText":"A=plum"}],"path":"`+path+`"}`), "/home/dev")
		if err != nil || strings.Contains(args.text.String(), "plum") != shown || !strings.Contains(args.text.String(), path) {
			t.Errorf("%s: got %s, %v", path, args.text.String(), err)
		}
	}
}
