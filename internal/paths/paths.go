// Package paths says where the config file, the state folder and the program are.
// A flag comes before its variable, and that before the default. Nothing is created.
package paths

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// The variables that stand in for --config and --state-dir.
const (
	ConfigEnv   = "APPROVALBOT_CONFIG"
	StateDirEnv = "APPROVALBOT_STATE_DIR"
)

// Config returns the absolute path at which the config file belongs, whether or not it exists.
func Config(flag string) (string, error) {
	if named := cmp.Or(flag, os.Getenv(ConfigEnv)); named != "" {
		return filepath.Abs(named)
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("no folder for the config (%w); pass --config or set %s", err, ConfigEnv)
	}
	return filepath.Join(dir, "approvalbot", "config.json5"), nil
}

// Find returns the config file to load, or "" if none was named and the default
// one is absent. A named file is returned unchecked, so that loading it fails.
func Find(flag string) (string, error) {
	path, err := Config(flag)
	if flag != "" || os.Getenv(ConfigEnv) != "" {
		return path, err
	}
	// Lstat, because a dangling link is a broken config and not a missing one.
	if _, statErr := os.Lstat(path); errors.Is(statErr, fs.ErrNotExist) {
		return "", nil
	}
	return path, err
}

// StateDir returns the absolute path of the state folder. It creates nothing.
func StateDir(flag string) (string, error) {
	if named := cmp.Or(flag, os.Getenv(StateDirEnv)); named != "" {
		return filepath.Abs(named)
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "approvalbot"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no folder for state (%w); pass --state-dir or set %s", err, StateDirEnv)
	}
	return filepath.Join(home, ".local", "state", "approvalbot"), nil
}

// Self returns the absolute path of this program. It prefers the name by which it was called:
// a package manager's link outlives an upgrade, and its target does not.
func Self() (string, error) {
	executable, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot tell where this program is: %w", err)
	}
	found, _ := exec.LookPath(os.Args[0]) // any failure ends in the Stat below
	called, _ := filepath.Abs(found)
	a, errA := os.Stat(called)
	b, errB := os.Stat(executable)
	if errA == nil && errB == nil && os.SameFile(a, b) {
		return called, nil
	}
	return executable, nil
}
