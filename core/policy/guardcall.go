package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/pathname"
)

// check returns why a call needs a person, or nil.
func (g *guard) check(c *call) *miss {
	if c.role == runs && g.administers(c) {
		return c.missAt(c.span, "the bot's own deciding and administering commands always need a person")
	}
	how, implied := reachOf(c)
	for _, d := range c.at.dirs {
		if d.real != g.cleared {
			if what := g.protects(d.real, shallow); what != "" {
				return c.missAt(c.span, "it runs inside "+what+", which always needs a person")
			}
			g.cleared = d.real
		}
		for i, w := range c.words {
			if i == 0 && c.role != names {
				continue
			}
			if i > 0 && c.words[i-1].text == "--" && w.literal() && strings.HasPrefix(w.text, "-") {
				w.text = "./" + w.text
			}
			what := ""
			if i > 1 && i == len(c.words)-1 && receives(c) {
				what = g.arrivals(d.real, c)
			} else {
				what = g.word(d.real, w, how)
			}
			if what != "" {
				return c.missAt(w.span, c.token(w)+" touches "+what+", which always needs a person")
			}
		}
		for _, r := range c.redirects {
			what := ""
			switch r.flow {
			case toStream:
			case fromText:
				if c.code.inline() {
					what = g.mentioned(r.target.text)
				}
			default:
				if r.target.literal() {
					what = g.named(d.real, r.target.text, shallow)
				} else {
					what = g.word(d.real, r.target, shallow)
				}
			}
			if what != "" {
				return c.missAt(r.span, "the redirection touches "+what+", which always needs a person")
			}
		}
		for _, a := range c.env {
			if what := g.word(d.real, a.value, shallow); what != "" {
				return &miss{why: "the value of " + show(a.name) + " touches " + what + ", which always needs a person", span: a.span}
			}
		}
		if implied && !g.namesAnyFile(d.real, c) {
			if what := g.protects(d.real, how); what != "" {
				return c.missAt(c.span, "it goes through a folder that holds "+what+", which always needs a person")
			}
		}
	}
	return nil
}

// receives reports whether a call's last word is where the literal words before it are copied or moved to.
func receives(c *call) bool {
	return c.role == runs && slices.Contains([]string{"cp", "mv", "ln", "install"}, c.program.name) &&
		!slices.ContainsFunc(c.args(), func(w word) bool {
			flag := strings.HasPrefix(w.text, "-")
			return w.expands&^homed != 0 || flag && strings.ContainsAny(w.text, "tT")
		})
}

// arrivals checks what a copy or a move would replace, which is not all that its destination holds.
func (g *guard) arrivals(dir string, c *call) string {
	last := len(c.words) - 1
	into, _ := pathOf(c.words[last])
	_, destination := g.resolve(dir, into)
	if destination.Kind != pathname.Folder {
		return g.named(dir, into, readsTree)
	}
	for _, w := range c.words[1:last] {
		if what := g.named(dir, into+"/"+path.Base(w.text), readsTree); what != "" {
			return what
		}
	}
	return ""
}

// namesAnyFile reports whether a search says where to look, and so does not take the working folder.
func (g *guard) namesAnyFile(dir string, c *call) bool {
	skip := c.program.name != "find" // the first operand is what to look for
	for i, w := range c.args() {
		previous := c.words[i].text
		switch {
		case strings.HasPrefix(w.text, "-"):
			if c.program.name == "find" && len(w.text) > 2 {
				return false
			}
		case skip:
			skip = false
		case !strings.HasPrefix(previous, "-") || previous == "--":
			if _, file := g.resolve(dir, w.text); file.Kind != pathname.Missing || !w.literal() {
				return true
			}
		}
	}
	return false
}

// reachOf says how far below its arguments a call goes, and whether it takes the working folder if given none.
func reachOf(c *call) (how reach, implied bool) {
	if c.role != runs {
		return shallow, false
	}
	has := func(match func(string) bool) bool {
		return slices.ContainsFunc(c.args(), func(w word) bool { return match(w.text) })
	}
	recursive := func(arg string) bool {
		if long, ok := strings.CutPrefix(arg, "--"); ok {
			return strings.HasPrefix(long, "rec") || strings.HasPrefix(long, "der") || strings.HasPrefix(long, "di") || strings.HasPrefix(long, "ar")
		}
		return strings.HasPrefix(arg, "-") && strings.ContainsAny(arg, "rRda")
	}
	switch c.program.name {
	case "rm", "mv", "chmod", "chown", "chgrp", "rsync", "ln", "setfacl":
		return changesTree, false
	case "cp", "scp", "install":
		return readsTree, false
	case "tar", "zip", "7z", "cpio", "diff":
		return readsTree, false
	case "rg", "ag", "ack", "rgrep":
		return readsTree, true
	case "grep", "egrep", "fgrep":
		if has(recursive) {
			return readsTree, true
		}
	case "find":
		if has(func(arg string) bool { return arg == "-delete" || findStarts(arg) }) {
			return readsTree, true
		}
	case "git":
		if has(func(arg string) bool { return arg == "clean" || arg == "--no-index" || arg == "--untracked" }) {
			return readsTree, true
		}
	}
	return shallow, false
}

// administers reports whether a call is the bot itself, doing anything but asking or looking.
func (g *guard) administers(c *call) bool {
	isBot := func(name string) bool {
		return strings.EqualFold(name, "bot") || strings.EqualFold(name, "approvalbot")
	}
	if !isBot(c.program.name) && !isBot(baseName(c.program.real)) && (c.program.real == "" || c.program.real != g.machine.Self) {
		return false
	}
	args := c.args()
	if len(args) == 0 {
		return c.guessed // xargs supplies the rest
	}
	switch args[0].text {
	case "run", "ask", "wait", "check", "pending", "show", "history", "version", "help", "--help", "-h", "--version":
		return false
	}
	return true
}

// guarded returns the first reason why a command needs a person whatever the rules say, or nil.
func (p *plan) guarded(gateway []string) *miss {
	g := guard{files: &p.files, gateway: gateway}
	for _, c := range p.calls {
		if m := g.check(c); m != nil {
			return m
		}
	}
	if err := cmp.Or(p.unknown, p.unchecked); err != nil {
		return &miss{why: err.Error()}
	}
	return nil
}
