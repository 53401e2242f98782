package inside

import (
	"os/exec"
	"strings"
	"testing"

	"approvalbot/core/approval"
)

func TestOnlyTheMarkedCommandsAreRerouted(t *testing.T) {
	for _, c := range []struct{ text, mark, want string }{
		{"echo built && git push origin # done", "git", "built\nrun -- git push origin\n"},
		{"A=1 gh pr list | tr a-z A-Z", "A=1", "RUN -- ENV A=1 GH PR LIST\n"},
		{"command git push", "command", "run -- git push\n"},
		{"exec \tgit push; echo not reached", "exec", "run -- git push\n"},
		{"commander push", "commander", "run -- commander push\n"},
		{"gh api x=1", "gh", "run -- gh api x=1\n"},
		{"for r in a b; do git push $r; done", "git", "run -- git push a\nrun -- git push b\n"},
		{"gh pr create -b \"$(cat <<'EOF'\nbody\nEOF\n)\"", "gh", "run -- gh pr create -b body\n"},
		{"cat; git push \\", "git", "run -- git push\n"},
	} {
		span := approval.Span{Start: strings.Index(c.text, c.mark)}
		text := strings.ReplaceAll(Reroute(c.text, []approval.Span{span, span}), Program, "echo")
		cmd := exec.Command("bash", "-c", text)
		cmd.Stdin = strings.NewReader("the agent's own input")
		if got, err := cmd.CombinedOutput(); err != nil || string(got) != c.want {
			t.Errorf("%s\nprinted %q (%v), want %q", text, got, err, c.want)
		}
	}
}
