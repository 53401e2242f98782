package hook

import (
	"strings"
	"testing"
)

func TestACardShowsNoValueOfACredential(t *testing.T) {
	for _, c := range []struct {
		agent       Name
		tool, input string
	}{
		{Claude, "Write", `{"file_path":".env","content":"KEPT=plum\n"}`},
		{Claude, "Edit", `{"file_path":"/h/.aws/credentials","old_string":"KEPT = plum","new_string":"plum"}`},
		{Claude, "MultiEdit", `{"file_path":"KEPT/.env","edits":[{"old_string":"a","new_string":"A=plum"}]}`},
		{Claude, "mcp__files__write_file", `{"path":"KEPT/.env","content":"A=plum"}`},
		{Codex, "apply_patch", `{"command":"*** Begin Patch\n*** Add File: .env\n+A=plum\n*** Add File: a.sh\n+A=KEPT\n*** End Patch"}`},
	} {
		detail := must(translated(c.agent, t.TempDir(), c.tool, c.input)).tool.Detail
		if strings.Contains(detail, "plum") || !strings.Contains(detail, "KEPT") {
			t.Errorf("%s shows %q", c.tool, detail)
		}
	}
}
