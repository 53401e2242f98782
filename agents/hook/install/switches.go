package install

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"approvalbot/agents/hook"
	"approvalbot/core/config/json5"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
)

// layer is one of the settings files that an agent merges.
type layer struct {
	path string
	root *json5.Value
}

// layers are settings files, with the one that prevails last.
type layers []layer

// readLayers skips a file that is missing or broken, as the agents do.
func readLayers(paths ...string) layers {
	var found layers
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		if root, err := json5.Parse(string(content)); err == nil {
			found = append(found, layer{path, root})
		}
	}
	return found
}

// setting returns the text of the value that prevails, and its file.
func (l layers) setting(keys ...string) (text, path string) {
	for _, file := range slices.Backward(l) {
		if value := file.root.Get(keys...); value != nil {
			return value.Text, file.path
		}
	}
	return "", ""
}

// forbid reports a setting whose prevailing value is text.
func (l layers) forbid(text string, keys ...string) []Problem {
	value, path := l.setting(keys...)
	if value != text {
		return nil
	}
	name := strings.Join(keys, ".")
	return []Problem{{name + " is " + text + " in " + path + ", so nothing is gated", "remove " + name + " from that file"}}
}

// switchedOff finds the settings and variables that make the agent, started in dir, ignore an installed hook.
func (t Target) switchedOff(dir string) []Problem {
	switch t.Agent {
	case hook.Claude:
		return slices.Concat(t.claudeSwitches(dir), variablesSet("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"))
	case hook.Gemini:
		return t.geminiSwitches(dir)
	case hook.OpenCode:
		return variablesSet("OPENCODE_PURE")
	}
	return nil
}

func variablesSet(names ...string) []Problem {
	var problems []Problem
	for _, name := range names {
		if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(os.Getenv(name))) {
			problems = append(problems, Problem{name + " is set, so an agent that is started here is not gated", "unset " + name})
		}
	}
	return problems
}

func projectTop(dir string) string { return lookup.New(host.New(os.Getenv)).Project(dir).Top }

// systemFolder is where an administrator's settings are, given the folder's name on Linux and on macOS.
func systemFolder(linux, mac string) string {
	if runtime.GOOS == "darwin" {
		return filepath.Join("/Library/Application Support", mac)
	}
	return filepath.Join("/etc", linux)
}

func (t Target) claudeSwitches(dir string) []Problem {
	system := systemFolder("claude-code", "ClaudeCode")
	dropIns, _ := filepath.Glob(filepath.Join(system, "managed-settings.d", "*.json"))
	managed := readLayers(append([]string{filepath.Join(system, "managed-settings.json")}, dropIns...)...)

	paths := []string{t.Path}
	for _, project := range slices.Compact([]string{projectTop(dir), dir}) {
		paths = append(paths, filepath.Join(project, ".claude", "settings.json"), filepath.Join(project, ".claude", "settings.local.json"))
	}
	all := append(readLayers(paths...), managed...)
	return slices.Concat(all.forbid("true", "disableAllHooks"), managed.forbid("true", "allowManagedHooksOnly"))
}

func (t Target) geminiSwitches(dir string) []Problem {
	system := cmp.Or(os.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), filepath.Join(systemFolder("gemini-cli", "GeminiCli"), "settings.json"))
	defaults := cmp.Or(os.Getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(system), "system-defaults.json"))
	all := readLayers(defaults, t.Path, filepath.Join(projectTop(dir), ".gemini", "settings.json"), filepath.Join(dir, ".gemini", "settings.json"), system)

	problems := all.forbid("false", "hooksConfig", "enabled")
	// The lists of disabled hooks add up, so any file that names ours counts.
	for _, file := range slices.CompactFunc(slices.Clone(all), func(a, b layer) bool { return a.path == b.path }) {
		list := file.root.Get("hooksConfig", "disabled")
		if list != nil && slices.ContainsFunc(list.Items, func(item *json5.Value) bool { return item.Text == hookName }) {
			problems = append(problems, Problem{"hooksConfig.disabled lists the hook in " + file.path + ", so nothing is gated", "remove " + hookName + " from that list"})
		}
	}
	enabled, _ := all.setting("security", "folderTrust", "enabled")
	if enabled != "false" && os.Getenv("GEMINI_CLI_TRUST_WORKSPACE") != "true" && t.geminiDistrusts(dir) {
		problems = append(problems, Problem{"Gemini CLI runs no hooks in a folder that you told it not to trust", "trust this folder with /permissions in gemini"})
	}
	return problems
}

// geminiDistrusts reports whether the closest folder with a recorded choice is marked as not trusted.
func (t Target) geminiDistrusts(dir string) bool {
	var closest, choice string
	for _, file := range readLayers(cmp.Or(os.Getenv("GEMINI_CLI_TRUSTED_FOLDERS_PATH"), filepath.Join(filepath.Dir(t.Path), "trustedFolders.json"))) {
		for _, folder := range file.root.Members {
			if pathname.Within(dir, folder.Key) && len(folder.Key) > len(closest) {
				closest, choice = folder.Key, folder.Value.Text
			}
		}
	}
	return choice == "DO_NOT_TRUST"
}
