package hook

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"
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

// noteLifetime is when a note that nobody removed counts as litter.
const noteLifetime = 2 * LongestTimeout

// note returns the session's note with the given key.
func (h *handler) note(key ...string) note {
	cache := cmp.Or(h.getenv("XDG_CACHE_HOME"), filepath.Join(h.home(), ".cache"))
	if !filepath.IsAbs(cache) {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", h.Agent, h.Caller.Session, key))
	return note(filepath.Join(cache, "approvalbot", "hook", fmt.Sprintf("%x", sum[:16])))
}

// callNote is shared by the events of one call, and by no call that does anything else. A dialog's event
// has no call id to use, and Codex adds a description to it.
func (h *handler) callNote(c toolCall) note {
	if _, builtIn := h.tools[c.name]; builtIn {
		return h.note("call", c.name, c.cwd, c.args.list("description"))
	}
	return h.note("call", c.name, c.cwd, c.args.list())
}

// dialogNote exists while a hook waits on a call's dialog. It leaves out the arguments that the desk can amend there.
func (h *handler) dialogNote(c toolCall) note {
	if t, builtIn := h.tools[c.name]; builtIn {
		return h.note("dialog", c.name, string(c.args[t.command]), string(c.args[t.path]), string(c.args[t.subject]))
	}
	return h.note("dialog", c.name, c.args.list())
}

// read returns "" if there is no such note.
func (n note) read() string {
	text, _ := os.ReadFile(string(n))
	return string(text)
}

// write reports whether the note was stored.
func (n note) write(text string) bool {
	dir := filepath.Dir(string(n))
	if n == "" || os.MkdirAll(dir, 0o700) != nil {
		return false
	}
	others, _ := os.ReadDir(dir)
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > noteLifetime {
			note(filepath.Join(dir, other.Name())).remove()
		}
	}
	return os.WriteFile(string(n), []byte(text), 0o600) == nil
}

func (n note) remove() { _ = os.Remove(string(n)) }
