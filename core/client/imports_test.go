package client_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestAProgramThatOnlyAsksLinksNoGatewayCode(t *testing.T) {
	t.Parallel()
	allowed := []string{
		"core/approval", "core/approval/wording", "core/auth", "core/client", "core/fault", "core/mask/visible",
		"core/policy/exchange", "core/policy/pathname", "core/socket", "core/wire", "internal/paths",
	}
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", ".")
	out, err := list.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for dependency := range strings.FieldsSeq(string(out)) {
		if own, ok := strings.CutPrefix(dependency, "approvalbot/"); ok && !slices.Contains(allowed, own) {
			t.Errorf("the client imports %s", dependency)
		}
	}
}
