package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Render returns the settings as they would be with a new hook that calls program, and changes nothing.
func (t Target) Render(program string) ([]byte, error) {
	command, err := commandLine(t.Agent, Options{Program: program, Way: defaultWay(t.Agent)})
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(t.Path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		content, err = t.format().with(content, command)
	}
	if err != nil {
		return nil, fmt.Errorf("the hook cannot be added to %s: %w", t.Path, err)
	}
	return content, nil
}
