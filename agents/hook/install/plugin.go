package install

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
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

// releasedPlugin is the SHA-256 of the first release's plugin with an empty command line. That plugin still gates every call.
const releasedPlugin = "0ae26340989ca411b9b6bd061708792cb6032344ebb3708929c0cb106a7b215b"

func (plugin) gates(content []byte, command []string) bool {
	source := strings.Replace(string(content), commandPrefix+string(encode(command)), commandPrefix+"[]", 1)
	return source == pluginSource || fmt.Sprintf("%x", sha256.Sum256([]byte(source))) == releasedPlugin
}

func (plugin) command(content []byte) (command []string, _ error) {
	_, rest, _ := strings.Cut(string(content), commandPrefix)
	if json.NewDecoder(strings.NewReader(rest)).Decode(&command) == nil && len(command) > 2 && command[1] == "hook" {
		return command, nil
	}
	return nil, nil
}
