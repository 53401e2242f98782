package hook

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"approvalbot/core/policy/exchange"
)

// agentHost is a host that also tells policy where the agent keeps its own files.
type agentHost struct {
	exchange.Host
	machine exchange.Machine
}

func (h agentHost) Describe() exchange.Machine { return h.machine }

func (h *handler) home() string { return h.getenv("HOME") }

func (h *handler) claudeFolder() string {
	return cmp.Or(h.getenv("CLAUDE_CONFIG_DIR"), filepath.Join(h.home(), ".claude"))
}

func (h *handler) codexFolder() string {
	return cmp.Or(h.getenv("CODEX_HOME"), filepath.Join(h.home(), ".codex"))
}

// withWorkingFiles returns the host with the folders of the agent's plans, saved tool output, background logs
// and skills. Its settings, its login and other conversations are in none of them.
func (h *handler) withWorkingFiles() exchange.Host {
	m := h.Host.Describe()
	temp := cmp.Or(h.getenv("TMPDIR"), "/tmp")
	sharedSkills := filepath.Join(h.home(), ".agents", "skills")
	switch h.Agent {
	case Claude:
		own := h.claudeFolder()
		m.Readable = under(own, "skills", "plugins/cache")
		m.Writable = under(own, "plans")
		if session := string(h.event.Session); filepath.IsLocal(session) && session != "." && h.event.Transcript != "" {
			project := filepath.Dir(h.event.Transcript)
			tasks := filepath.Join(cmp.Or(h.getenv("CLAUDE_CODE_TMPDIR"), temp), "claude-"+strconv.Itoa(os.Getuid()), filepath.Base(project))
			m.Readable = slices.Concat(m.Readable, under(project, session), under(tasks, session, "tasks"))
			m.Writable = slices.Concat(m.Writable, under(project, "memory"), under(tasks, session+"/scratchpad"))
		}
	case Codex:
		m.Readable = append(under(h.codexFolder(), "skills", "plugins/cache"), sharedSkills)
		m.Programs = codexPrograms(m.Path, h.project().Top)
	case Gemini:
		own := filepath.Join(cmp.Or(h.getenv("GEMINI_CLI_HOME"), h.home()), ".gemini")
		m.Readable = append(under(own, "skills", "tmp/background-processes"), sharedSkills)
		m.Readable = append(m.Readable, under(filepath.Dir(filepath.Dir(h.event.Transcript)), "tool-outputs")...)
		m.Writable = []string{h.getenv("GEMINI_PLANS_DIR")}
	case OpenCode:
		config := cmp.Or(h.getenv("XDG_CONFIG_HOME"), filepath.Join(h.home(), ".config"))
		data := cmp.Or(h.getenv("XDG_DATA_HOME"), filepath.Join(h.home(), ".local", "share"))
		m.Readable = slices.Concat(under(config, "opencode/skill", "opencode/skills"), under(data, "opencode/tool-output"),
			[]string{sharedSkills, filepath.Join(h.home(), ".claude", "skills")})
		m.Writable = append(under(data, "opencode/plans"), filepath.Join(temp, "opencode"))
	}
	relative := func(path string) bool { return !filepath.IsAbs(path) }
	m.Readable, m.Writable = slices.DeleteFunc(m.Readable, relative), slices.DeleteFunc(m.Writable, relative)
	return agentHost{h.Host, m}
}

func under(dir string, names ...string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}

// codexPrograms finds the folder of Codex's bundled rg, which Codex puts on the PATH of hooks and commands alike.
// A copy of Codex in the project does not count, because the agent can edit it.
func codexPrograms(path, project string) []string {
	for dir := range strings.SplitSeq(path, ":") {
		if filepath.IsAbs(dir) && filepath.Base(dir) == "codex-path" && !within(project, dir) {
			if _, err := os.Stat(filepath.Join(dir, "..", "bin", "codex")); err == nil {
				return []string{dir}
			}
		}
	}
	return nil
}
