package paths_test

import (
	"os"
	"path/filepath"
	"testing"

	"approvalbot/internal/paths"
)

func TestAFlagBeatsTheEnvironmentWhichBeatsTheDefault(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", paths.ConfigEnv, paths.StateDirEnv} {
		t.Setenv(name, "")
	}
	expect := func(locate func(string) (string, error), flag, want string) {
		t.Helper()
		if got, err := locate(flag); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	expect(paths.Find, "", "")
	standard, _ := paths.Config("")
	if err := os.MkdirAll(standard, 0o700); err != nil {
		t.Fatal(err)
	}
	expect(paths.Find, "", standard)
	t.Setenv(paths.ConfigEnv, filepath.Join(home, "absent"))
	expect(paths.Find, "", filepath.Join(home, "absent"))
	expect(paths.Find, home, home)

	expect(paths.StateDir, "", filepath.Join(home, ".local", "state", "approvalbot"))
	t.Setenv("XDG_STATE_HOME", home)
	expect(paths.StateDir, "", filepath.Join(home, "approvalbot"))
	t.Setenv(paths.StateDirEnv, filepath.Join(home, "state"))
	expect(paths.StateDir, "", filepath.Join(home, "state"))
	expect(paths.StateDir, home, home)
}
