// Package service keeps the gateway running for one user, under systemd or launchd.
//
// No secret is written to the service's definition, which the manager shows to anyone who asks.
// Secrets go in a private file that the gateway reads for itself.
package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"approvalbot/internal/atomicfile"
)

// Manager is the system's service manager, as data.
type Manager struct {
	// Path is the file that defines the service.
	Path string
	// Logs is a command that shows the gateway's log.
	Logs string

	// quote writes one word of the command line, and define the whole file from such words.
	quote  func(word string) string
	define func(words []string) string
	// The commands that reach the manager. The one to stop may fail when the service is not loaded.
	probe, loaded, stop []string
	start               [][]string
}

// Find returns the manager of this user's services. Under launchd the log is kept in stateDir.
// A user has one service, so it is an error if that was installed for another state folder.
func Find(ctx context.Context, stateDir string) (*Manager, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	var m *Manager
	if runtime.GOOS == "darwin" {
		m = launchd(home, stateDir, os.Getuid())
	} else {
		config, err := os.UserConfigDir()
		if err != nil {
			return nil, err
		}
		m = systemd(config)
	}
	if err := run(ctx, m.probe); err != nil {
		return nil, fmt.Errorf("this user has no service manager (%w). Log in as the user, not through su or sudo; "+
			"on WSL, turn on systemd in /etc/wsl.conf; in a container, make bot serve its command", err)
	}
	if text, err := os.ReadFile(m.Path); err == nil && !strings.Contains(string(text), m.quote(stateDir)) {
		return nil, fmt.Errorf("the service does not use the state folder %s; give --state-dir the one in %s, or stop it and remove that file", stateDir, m.Path)
	}
	return m, nil
}

// definition is the text that defines the service to run argv.
func (m *Manager) definition(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = m.quote(word)
	}
	return m.define(words)
}

// Installed reports whether the service is defined.
func (m *Manager) Installed() bool {
	_, err := os.Stat(m.Path)
	return err == nil
}

// Loaded reports whether the manager is keeping the service running.
func (m *Manager) Loaded(ctx context.Context) bool { return run(ctx, m.loaded) == nil }

// Install defines the service to run argv, and starts or restarts it.
func (m *Manager) Install(ctx context.Context, argv []string) error {
	if err := m.Stop(ctx); err != nil {
		return err
	}
	if err := atomicfile.Update(m.Path, func([]byte) ([]byte, error) { return []byte(m.definition(argv)), nil }); err != nil {
		return fmt.Errorf("write %s: %w", m.Path, err)
	}
	for _, command := range m.start {
		if err := run(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

// Stop stops the service, and keeps it from starting at login.
func (m *Manager) Stop(ctx context.Context) error {
	err := run(ctx, m.stop)
	if m.Loaded(ctx) {
		return err
	}
	return nil
}

// Uninstall stops the service and removes its definition.
func (m *Manager) Uninstall(ctx context.Context) error {
	if err := m.Stop(ctx); err != nil {
		return err
	}
	if err := os.Remove(m.Path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func run(ctx context.Context, argv []string) error {
	out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
	if err == nil {
		return nil
	}
	out = bytes.TrimSpace(out)
	if len(out) > 0 {
		return fmt.Errorf("%s: %s", strings.Join(argv, " "), out)
	}
	return fmt.Errorf("%s: %w", strings.Join(argv, " "), err)
}
