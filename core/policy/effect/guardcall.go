package effect

import (
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/shell"
)

// check returns why a call needs a person, or nil.
func (g *guard) check(c *shell.Call) *advice.Objection {
	if c.Role == shell.Runs && g.administers(c) {
		return advice.Against(c, c.Span, "the bot's own deciding and administering commands always need a person")
	}
	how, implied := programs.Shallow, false
	if c.Role == shell.Runs {
		how, implied = programs.ReachOf(c.Program.Name, shell.Texts(c.Args()))
	}
	for _, d := range c.At.Dirs {
		if d.Real != g.cleared {
			if what := g.protects(d.Real, programs.Shallow); what != "" {
				return advice.Against(c, c.Span, "it runs inside "+what+", which always needs a person")
			}
			g.cleared = d.Real
		}
		for i, w := range c.Words {
			if i == 0 && c.Role != shell.Names {
				continue
			}
			if i > 0 && c.Words[i-1].Text == "--" && w.Literal() && strings.HasPrefix(w.Text, "-") {
				w.Text = "./" + w.Text
			}
			what := ""
			if i > 1 && i == len(c.Words)-1 && receives(c) {
				what = g.arrivals(d.Real, c)
			} else {
				what = g.word(d.Real, w, how)
			}
			if what != "" {
				return advice.Against(c, w.Span, advice.ShowWord(c, w)+" touches "+what+", which always needs a person")
			}
		}
		for _, r := range c.Redirects {
			what := ""
			switch r.Flow {
			case shell.ToStream:
			case shell.FromText:
				if c.Code.Inline() {
					what = g.mentioned(r.Target.Text)
				}
			default:
				if r.Target.Literal() {
					what = g.named(d.Real, r.Target.Text, programs.Shallow)
				} else {
					what = g.word(d.Real, r.Target, programs.Shallow)
				}
			}
			if what != "" {
				return advice.Against(c, r.Span, "the redirection touches "+what+", which always needs a person")
			}
		}
		for i, a := range c.Env {
			if what := g.word(d.Real, a.Value, programs.Shallow); what != "" {
				return advice.AgainstVariable(&c.Env[i], "the value of "+advice.Show(a.Name)+" touches "+what+", which always needs a person")
			}
		}
		if implied && !g.namesAnyFile(d.Real, c) {
			if what := g.protects(d.Real, how); what != "" {
				return advice.Against(c, c.Span, "it goes through a folder that holds "+what+", which always needs a person")
			}
		}
	}
	return nil
}

// receives reports whether a call's last word is where the literal words before it are copied or moved to.
func receives(c *shell.Call) bool {
	return c.Role == shell.Runs && programs.PutsInLast(c.Program.Name) &&
		!slices.ContainsFunc(c.Args(), func(w shell.Word) bool {
			flag := strings.HasPrefix(w.Text, "-")
			return w.Expands&^shell.Homed != 0 || flag && strings.ContainsAny(w.Text, "tT")
		})
}

// arrivals checks what a copy or a move would replace, which is not all that its destination holds.
func (g *guard) arrivals(dir string, c *shell.Call) string {
	last := len(c.Words) - 1
	into, _ := c.Words[last].Value()
	_, destination := g.Resolve(dir, into)
	if destination.Kind != pathname.Folder {
		return g.named(dir, into, programs.ReadsTree)
	}
	for _, w := range c.Words[1:last] {
		if what := g.named(dir, into+"/"+path.Base(w.Text), programs.ReadsTree); what != "" {
			return what
		}
	}
	return ""
}

// namesAnyFile reports whether a search says where to look, and so does not take the working folder.
func (g *guard) namesAnyFile(dir string, c *shell.Call) bool {
	skip := c.Program.Name != "find" // the first operand is what to look for
	for i, w := range c.Args() {
		previous := c.Words[i].Text
		switch {
		case strings.HasPrefix(w.Text, "-"):
			if c.Program.Name == "find" && len(w.Text) > 2 {
				return false
			}
		case skip:
			skip = false
		case !strings.HasPrefix(previous, "-") || previous == "--":
			if _, file := g.Resolve(dir, w.Text); file.Kind != pathname.Missing || !w.Literal() {
				return true
			}
		}
	}
	return false
}

// administers reports whether a call is the bot itself, doing anything but asking or looking.
func (g *guard) administers(c *shell.Call) bool {
	if !isBot(c, g.Machine.Self) {
		return false
	}
	args := c.Args()
	if len(args) == 0 {
		return c.Guessed // xargs supplies the rest
	}
	switch args[0].Text {
	case "run", "ask", "wait", "check", "pending", "show", "history", "version", "help", "--help", "-h", "--version":
		return false
	}
	return true
}

func isBot(c *shell.Call, self string) bool {
	named := func(name string) bool {
		return strings.EqualFold(name, "bot") || strings.EqualFold(name, "approvalbot")
	}
	return named(c.Program.Name) || named(pathname.Base(c.Program.Real)) || c.Program.Real != "" && c.Program.Real == self
}
