package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"approvalbot/internal/bottest"
)

// TestRequesterTranscripts runs each script with bot on PATH and two more commands:
// "serve" starts a gateway with the members in the file "members", and "status N ARG..." runs bot and checks its exit status.
func TestRequesterTranscripts(t *testing.T) {
	t.Parallel()
	type gatewayKey struct{}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/requester",
		Setup: func(env *testscript.Env) error {
			members, _ := os.ReadFile(filepath.Join(env.WorkDir, "members"))
			g := bottest.New(env.T().(testing.TB), string(members))
			env.Values[gatewayKey{}] = g
			env.Vars = append(append(env.Vars, g.Env...), "ADMIN="+bottest.AdminToken, "PATH="+filepath.Dir(bottest.Binary(t))+":/usr/bin:/bin")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": func(ts *testscript.TestScript, _ bool, _ []string) { ts.Value(gatewayKey{}).(*bottest.Gateway).Serve() },
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				err := ts.Exec("bot", args[1:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("got %v, want exit status %s", err, args[0])
				}
			},
		},
	})
}

func TestBatchCheckAnswersEachLineBeforeTheNextWhateverItHolds(t *testing.T) {
	t.Parallel()
	const members = `tools: {exec: {allowlist: [{pattern: "ls"}]}}`
	for _, g := range []*bottest.Gateway{bottest.New(t, members), bottest.Start(t, members)} {
		cmd := g.Command("check", "--batch")
		in, err := cmd.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		check := bottest.Spawn(t, cmd)
		expected := "^"
		for _, c := range [][2]string{
			{"\uFEFF" + `{"command":"ls","note":1}` + "\r", `"allow"`},
			{`{"command":"touch x","cwd":"/"}`, `"ask".*touch`},
			{`{"command":"ls 'open"}`, `"ask"`},
			{"", `"deny".*line 4`},
			{`{"cmd":"ls"}`, `"deny".*line 5`},
			{"{\"command\":\"ls \xff\"}", `"deny".*UTF-8`},
			{`{"command":"ls","cwd":"nowhere"}`, `"deny".*not a folder`},
			{`{"command":"ls ` + strings.Repeat("x", 300<<10) + `"}`, `"deny".*256 KiB`},
			{`{"command":"ls ` + strings.Repeat("x", 5<<20) + `"}`, `"deny".*256 KiB`},
			{`{"command":"ls -l"}`, `"allow"`},
		} {
			feed(t, in, c[0]+"\n")
			expected += `\{"verdict":` + c[1] + `.*\n`
			check.Stdout.Await(t, expected+"$")
		}
		in.Close()
		if notice := check.Expect(0).Stderr; strings.Contains(notice, "config alone") != (g.Process == nil) {
			t.Errorf("stderr: %q", notice)
		}
	}
}
