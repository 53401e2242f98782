package hook

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestACardShowsNoValueOfACredential(t *testing.T) {
	dir := t.TempDir()
	const key = "MIIEowIBAAKCAQEAabcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRS"
	for name, content := range map[string]string{
		".git/HEAD": "", "src/main.go": "", ".env": "A=old\n",
		"db.yaml":  "KEPT:\n  password: old-value\n",
		"k8s.yaml": "kind: Secret\ndata:\n  a: b2xk\n  b: b2xk\n  c: b2xk\n  d: b2xk\n  KEPT: bGFzdA\n",
		"KEPT.py":  "-----BEGIN RSA PRIVATE KEY-----\n" + strings.Repeat(key+"\n", 5) + "last" + key + "\n-----END RSA PRIVATE KEY-----\n",
	} {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("../.env", filepath.Join(dir, "src/link")); err != nil {
		t.Fatal(err)
	}
	patch := func(body string) string {
		return `{"command":` + quoted("*** Begin Patch\n"+body+"*** End Patch") + `}`
	}
	for _, c := range []struct {
		agent       Name
		tool, input string
	}{
		{Claude, "Write", `{"file_path":".env","content":"KEPT=plum\n"}`},
		{Claude, "Edit", `{"file_path":"/h/.aws/credentials","old_string":"KEPT = plum","new_string":"plum"}`},
		{Claude, "MultiEdit", `{"file_path":"KEPT/.env","edits":[{"old_string":"a","new_string":"A=plum"}]}`},
		{Claude, "mcp__files__write_file", `{"path":"KEPT/.env","content":"A=plum"}`},
		{Codex, "apply_patch", `{"command":"*** Begin Patch\n*** Add File: .env\n+A=plum\n*** Add File: a.sh\n+A=KEPT\n*** End Patch"}`},
		{Claude, "mcp__github__push_files", `{"files":[{"path":"KEPT/.env","content":"A=plum"}]}`},
		{Claude, "mcp__files__set", `{"data":{"file":"KEPT/.env","A":"plum"}}`},
		{Claude, "Edit", `{"file_path":"../db.yaml","old_string":"old-value","new_string":"plum1234"}`},
		{Claude, "Edit", `{"file_path":"../k8s.yaml","old_string":"bGFzdA","new_string":"plum"}`},
		{Claude, "Edit", `{"file_path":"../KEPT.py","old_string":"last","new_string":"plum"}`},
		{Codex, "apply_patch", patch("*** Update File: ../k8s.yaml\n@@\n-  KEPT: bGFzdA\n+  KEPT: plum\n")},
		{Codex, "apply_patch", patch("*** Update File: link\n@@\n-A=old\n+KEPT=plum\n")},
		{Codex, "apply_patch", patch("*** Update File: main.go\n*** Move to: .env\n@@\n+KEPT=plum\n")},
		{Codex, "apply_patch", patch("*** Update File: .env\n*** Move to: a.txt\n@@\n+KEPT=plum\n")},
		{Codex, "apply_patch", patch("*** Add File: .env\n+A=plum\n *** Add File: a.sh\n+A=KEPT\n")},
		{Codex, "apply_patch", patch("*** Update File: a.sh\n@@\n *** Add File: .env\n+A=KEPT\n")},
	} {
		detail := must(translated(c.agent, dir+"/src", c.tool, c.input)).tool.Detail
		if strings.Contains(detail, "plum") || !strings.Contains(detail, "KEPT") {
			t.Errorf("%s shows %q", c.tool, detail)
		}
	}
}
