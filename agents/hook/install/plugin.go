package install

import (
	_ "embed"
	"encoding/json"
	"errors"
	"strings"
)

//go:embed opencode.js
var pluginSource string

// commandPrefix starts the line of the plugin that holds the command line.
const commandPrefix = "\nconst command = "

// plugin is OpenCode's module, a file that is ours alone.
type plugin struct{}

func (p plugin) with(content []byte, command []string) ([]byte, error) {
	if installed, _ := p.command(content); installed == nil && len(content) > 0 {
		return nil, errors.New("it is not the plugin that `bot hook install` writes; move it away and try again")
	}
	if command == nil {
		return nil, nil
	}
	return []byte(strings.Replace(pluginSource, commandPrefix+"[]", commandPrefix+string(encode(command)), 1)), nil
}

func (plugin) command(content []byte) (command []string, _ error) {
	_, rest, _ := strings.Cut(string(content), commandPrefix)
	if json.NewDecoder(strings.NewReader(rest)).Decode(&command) == nil && len(command) > 2 && command[1] == "hook" {
		return command, nil
	}
	return nil, nil
}
