package hook

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"approvalbot/core/policy/exchange"
)

// A note is a small file that one hook process leaves for a later one of the same session, since the agents
// pass nothing between events. Losing one costs a second card at worst.
//
// Notes are in the user's cache folder because the agents' own sandboxes let commands write to the temporary one.
type note string

// What a note on a call can say.
const (
	// allowedByPerson spares the call a second card when the agent then shows its dialog.
	allowedByPerson = "allowed"
	// dialogIsOurs says that the hook asked for the dialog, and no limit of the user's did.
	dialogIsOurs = "ours"
	dialogIsOpen = "open"
)

// CallNotesGlob is a shell pattern for the notes on Claude Code's calls. Removing those is all
// that the hook does after a call, so while there is none, the installed command does not start it.
const CallNotesGlob = `"${XDG_CACHE_HOME:-$HOME/.cache}"/approvalbot/hook/claude-*/call-*`

// notesFolder returns the folder of the session's notes, or "" if the user has no cache folder.
func (h *handler) notesFolder() string {
	cache := cmp.Or(h.getenv("XDG_CACHE_HOME"), filepath.Join(h.home(), ".cache"))
	if !filepath.IsAbs(cache) {
		return ""
	}
	return filepath.Join(cache, "approvalbot", "hook", string(h.Agent)+"-"+digest(string(h.Caller.Session)))
}

// note returns the session's note of the given kind and key.
func (h *handler) note(kind string, key ...string) note {
	folder := h.notesFolder()
	if folder == "" {
		return ""
	}
	return note(filepath.Join(folder, kind+"-"+digest(key...)))
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

// dropNotes removes the session's notes, and those of sessions that have been silent for a week.
func (h *handler) dropNotes() {
	folder := h.notesFolder()
	if folder == "" {
		return
	}
	_ = os.RemoveAll(folder)
	others, _ := os.ReadDir(filepath.Dir(folder))
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > 7*24*time.Hour {
			_ = os.RemoveAll(filepath.Join(filepath.Dir(folder), other.Name()))
		}
	}
}

// callNote is shared by the events of one call, and by no call that does anything else. A dialog's event
// has no call id to use, and in it Codex adds a description and trims a patch.
func (h *handler) callNote(c toolCall) note {
	t, builtIn := h.tools[c.name]
	if !builtIn {
		return h.note("call", c.name, c.cwd, string(encode(c.args)))
	}
	patch, _ := c.args.text(t.patch) // a call whose patch is not text is refused
	return h.note("call", c.name, c.cwd, strings.TrimSpace(patch), string(encode(c.args.without("description", t.patch))))
}

// callIDNote has the id by which Codex's app server knows a call.
func (h *handler) callIDNote(c toolCall) note { return h.note("id", string(h.callNote(c))) }

// dialogNote exists while a hook waits on a call's dialog. Sub-agents and parallel calls can each have one open.
// The desk can amend a command's options, an edit, a plan or answers there, so those arguments are left out.
func (h *handler) dialogNote(c toolCall) note {
	args := string(encode(c.args))
	if t := h.tools[c.name]; t.command != "" || t.class == exchange.ToolWrite || t.asks != "" {
		args = string(c.args[t.command]) + string(c.args[t.path])
	}
	return h.note("call-dialog", h.event.SubagentID, c.name, args)
}

// read returns "" if there is no such note.
func (n note) read() string {
	text, _ := os.ReadFile(string(n))
	return string(text)
}

// write reports whether the note was stored.
func (n note) write(text string) bool {
	return n != "" && os.MkdirAll(filepath.Dir(string(n)), 0o700) == nil && os.WriteFile(string(n), []byte(text), 0o600) == nil
}

func (n note) remove() { _ = os.Remove(string(n)) }
