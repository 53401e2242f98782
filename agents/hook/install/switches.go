package install

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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

// readLayers skips a file that is missing or that the agent cannot parse, as the agents do.
func (t Target) readLayers(paths ...string) layers {
	var found layers
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		content, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content) // it replaces bad bytes
		if d, err := (settings{t.Agent}).parse(string(content)); err == nil {
			found = append(found, layer{path, d.root})
		}
	}
	return found
}

// setting returns the text of the value that prevails, and its file.
func (l layers) setting(keys ...string) (text, path string) {
	for _, file := range slices.Backward(l) {
		if value := file.root.Get(keys...); value != nil && value.Kind != json5.Null {
			return value.Text, file.path
		}
	}
	return "", ""
}

// isOn and isOff read the value of a setting or a variable.
func isOn(text string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(text))
}

func isOff(text string) bool { return text == "false" }

// forbid reports a setting whose prevailing value is harmful.
func (l layers) forbid(harmful func(string) bool, keys ...string) []Problem {
	value, path := l.setting(keys...)
	if !harmful(value) {
		return nil
	}
	name := strings.Join(keys, ".")
	return []Problem{{name + " is " + value + " in " + path + ", so nothing is gated", "remove " + name + " from that file"}}
}

// switchedOff finds the settings and variables that make the agent ignore an installed hook.
// An agent reads the settings of the folder in which it starts, which may be dir or the top of its project.
func (t Target) switchedOff(dir string) (problems []Problem) {
	project := lookup.New(host.New(os.Getenv)).Project(host.RealPath(dir))
	switch t.Agent {
	case hook.Claude:
		problems = slices.Concat(t.claudeSwitches(dir, project), t.claudeSwitches(project.Top, project))
	case hook.Gemini:
		problems = slices.Concat(t.geminiSwitches(dir), t.geminiSwitches(project.Top))
	case hook.OpenCode:
		problems = variableSet("OPENCODE_PURE")
	}
	slices.SortFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Detail, b.Detail) })
	return slices.Compact(problems)
}

func variableSet(name string) []Problem {
	if !isOn(os.Getenv(name)) {
		return nil
	}
	return []Problem{{name + " is set, so an agent that is started here is not gated", "unset " + name}}
}

// systemFolder is where an administrator's settings are, given the folder's name on Linux and on macOS.
func systemFolder(linux, mac string) string {
	if runtime.GOOS == "darwin" {
		return filepath.Join("/Library/Application Support", mac)
	}
	return filepath.Join("/etc", linux)
}

func (t Target) claudeSwitches(dir string, project lookup.Project) []Problem {
	system := systemFolder("claude-code", "ClaudeCode")
	dropIns, _ := filepath.Glob(filepath.Join(system, "managed-settings.d", "*.json"))
	managed := t.readLayers(append([]string{filepath.Join(system, "managed-settings.json")}, dropIns...)...)
	user := t.readLayers(t.Path)
	// The local settings of the main worktree hold throughout a repository.
	const shared, local = ".claude/settings.json", ".claude/settings.local.json"
	here := t.readLayers(filepath.Join(dir, shared), filepath.Join(dir, local), filepath.Join(project.Name, local))

	problems := slices.Concat(slices.Concat(user, here, managed).forbid(isOn, "disableAllHooks"), managed.forbid(isOn, "allowManagedHooksOnly"))
	// A project's settings cannot set these variables.
	for _, name := range []string{"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"} {
		problems = slices.Concat(problems, variableSet(name), slices.Concat(user, managed).forbid(isOn, "env", name))
	}
	return problems
}

func (t Target) geminiSwitches(dir string) []Problem {
	system := cmp.Or(os.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), filepath.Join(systemFolder("gemini-cli", "GeminiCli"), "settings.json"))
	defaults := cmp.Or(os.Getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(system), "system-defaults.json"))
	all := t.readLayers(defaults, t.Path, filepath.Join(dir, ".gemini", "settings.json"), system)

	problems := all.forbid(isOff, "hooksConfig", "enabled")
	// The lists of disabled hooks add up, so any file that names ours counts.
	for _, file := range all {
		list := file.root.Get("hooksConfig", "disabled")
		if list != nil && slices.ContainsFunc(list.Items, func(item *json5.Value) bool { return item.Text == hookName }) {
			problems = append(problems, Problem{"hooksConfig.disabled lists the hook in " + file.path + ", so nothing is gated", "remove " + hookName + " from that list"})
		}
	}
	enabled, _ := all.setting("security", "folderTrust", "enabled")
	if !isOff(enabled) && os.Getenv("GEMINI_CLI_TRUST_WORKSPACE") != "true" && t.geminiDistrusts(dir) {
		problems = append(problems, Problem{"Gemini CLI runs no hooks in " + dir + ", which you told it not to trust", "trust that folder with /permissions in gemini"})
	}
	return problems
}

// geminiDistrusts reports whether the closest folder with a recorded choice is marked as not trusted.
func (t Target) geminiDistrusts(dir string) bool {
	var closest, choice string
	for _, file := range t.readLayers(cmp.Or(os.Getenv("GEMINI_CLI_TRUSTED_FOLDERS_PATH"), filepath.Join(filepath.Dir(t.Path), "trustedFolders.json"))) {
		for _, folder := range file.root.Members {
			if pathname.Within(dir, folder.Key) && len(folder.Key) > len(closest) {
				closest, choice = folder.Key, folder.Value.Text
			}
		}
	}
	return choice == "DO_NOT_TRUST"
}
