package card

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/mask/visible"
)

const (
	// maxStake bounds what is at stake in a headline. The body repeats one that was cut.
	maxStake = 80
	// maxContext bounds each thing that a requester says about itself.
	maxContext = 200
)

// headline is what a phone's notification shows: the state, what is at stake, and who asks.
func headline(rec *approval.Record, status approval.Status) string {
	state := "Approval needed"
	if status != approval.Pending && status != "" {
		state = strings.ToUpper(string(status[:1])) + string(status[1:])
	}
	who := asker(rec.Agent, rec.Host, cmp.Or(rec.Project, rec.Cwd))
	if len(rec.Stakes) == 0 {
		return state + ": " + who
	}
	return state + ": " + wording.Brief(rec.Stakes[0], maxStake) + " (" + who + ")"
}

// asker names who is asking and where: "claude · laptop · /src/shop".
func asker(agent approval.AgentID, host, project string) string {
	return joinNames(wording.Brief(string(cmp.Or(agent, approval.DefaultAgent)), wording.MaxName), wording.Brief(host, wording.MaxName), pathTail(visible.Line(project)))
}

// joinNames puts a dot between the names that are not empty.
func joinNames(names ...string) string {
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "" }), " · ")
}

// pathTail keeps the end of a long path, which is the part that tells projects apart.
func pathTail(path string) string {
	runes := []rune(path)
	if len(runes) <= wording.MaxName {
		return path
	}
	tail := string(runes[len(runes)-wording.MaxName+1:])
	if slash := strings.IndexAny(tail, `/\`); slash >= 0 && slash < len(tail)-1 {
		tail = tail[slash:]
	}
	return wording.Ellipsis + tail
}

// content gathers the blocks of a message.
type content []chat.Block

// line adds a value on one line behind its label, unless it is empty.
func (c *content) line(label, value string) {
	if value != "" {
		*c = append(*c, chat.Block{Text: label + ": " + visible.Line(value)})
	}
}

// code counts the lines of a long text, which marks its end where a platform shows no code blocks.
func (c *content) code(label, text string) {
	if text == "" {
		return
	}
	if lines := strings.Count(text, "\n") + 1; lines > 1 {
		label += " (" + strconv.Itoa(lines) + " lines)"
	}
	*c = append(*c, chat.Block{Text: label + ":"}, chat.Block{Text: visibleLines(text), Code: true})
}

// subject is what is being approved and what to know about it: first what the
// gateway has established, and then what the requester says of itself.
func subject(rec *approval.Record, detail content) content {
	var c content
	for i, stake := range rec.Stakes {
		if i > 0 {
			c.line("Also", stake)
		} else if wording.Brief(stake, maxStake) != visible.Line(stake) {
			c.line("At stake", stake)
		}
	}
	if rec.Irreversible {
		c = append(c, chat.Block{Text: "This cannot be undone."})
	}
	if rec.Severity != approval.Warning {
		c.line("Severity", string(rec.Severity))
	}
	c.line("Action", rec.Title)
	if strings.Contains(rec.Description, "\n") {
		c.code("Description", rec.Description)
	} else {
		c.line("Description", rec.Description)
	}
	if first, _, _ := strings.Cut(rec.Title, " "); first != rec.Tool {
		c.line("Tool", rec.Tool)
	}
	c.line("Plugin", rec.PluginID)
	c.code("Command", rec.Command)
	c = append(c, detail...)
	// The headline has the project, unless its path is long.
	if rec.Cwd != pathTail(cmp.Or(rec.Project, rec.Cwd)) {
		c.line("Folder", rec.Cwd)
	}
	c.code("Environment", environment(rec.Env))
	if !slices.Contains(rec.Stakes, rec.Why) {
		c.line("Why ask", rec.Why)
	}
	for _, warning := range rec.Warnings {
		c.line("Warning", warning)
	}
	if rec.Context.MayLeaveSandbox {
		c.line("Warning", "Allowing this also lets it out of the agent's own sandbox.")
	}
	c.line("The agent claims", sentence(rec.Context.Intent))
	c.line("Task", sentence(rec.Context.Task))
	c.session(rec.Context)
	c.line("Requested by", string(rec.RequestedBy))
	return c
}

func environment(env map[string]string) string {
	pairs := slices.Sorted(maps.Keys(env))
	for i, name := range pairs {
		pairs[i] = visible.Line(name + "=" + env[name])
	}
	return strings.Join(pairs, "\n")
}

// sentence runs prose together on one short line.
func sentence(text string) string {
	return wording.Shorten(strings.Join(strings.Fields(text), " "), maxContext)
}

// session adds a session's title and circumstances: "Session: Add login · branch main · plan mode".
func (c *content) session(about approval.Context) {
	names := []string{sentence(about.Title)}
	if about.Branch != "" {
		names = append(names, "branch "+wording.Shorten(about.Branch, wording.MaxName))
	}
	if about.Subagent != "" {
		names = append(names, "sub-agent "+wording.Shorten(about.Subagent, wording.MaxName))
	}
	if about.Mode != "" && about.Mode != "default" {
		names = append(names, wording.Shorten(about.Mode, wording.MaxName)+" mode")
	}
	label := "Session"
	if about.Title == "" {
		label = "Working in"
	}
	c.line(label, joinNames(names...))
}

// terms say who has to answer and what a grant would cover, while an answer can still be given.
func terms(rec *approval.Record) content {
	var c content
	if t := rec.Terms; t != nil && t.BarRequester {
		c.line("Rule", t.Rule+" (the requester may not approve)")
	} else if t != nil {
		c.line("Rule", t.Rule)
	}
	for _, choice := range choices(rec) {
		grant := choice.Terms(rec)
		offer, offered := rec.Offer(grant.Scope)
		switch {
		case !offered:
		case choice == AllowAlways:
			c.line("Always covers", offer.Summary)
		case choice == AllowTimed:
			c.line("Can be allowed"+wording.Lifetime(&grant), offer.Summary)
		}
	}
	return c
}

// indent stands for a tab, and sets code apart in a terminal.
const indent = "    "

// visibleLines is visible.Text for text of several lines, in which leading tabs are
// indentation. A tab further along a line is still shown as an escape.
func visibleLines(text string) string {
	if !strings.Contains(text, "\t") {
		return visible.Text(text)
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		rest := line
		if line[0] == '+' || line[0] == '-' { // the sign of a line in a diff
			rest = line[1:]
		}
		rest = strings.TrimLeft(rest, " \t")
		out.WriteString(strings.ReplaceAll(line[:len(line)-len(rest)], "\t", indent))
		out.WriteString(visible.Text(rest))
	}
	return out.String()
}

// plainText joins blocks for a terminal, where code is indented.
func plainText(blocks content) string {
	for i, b := range blocks {
		if b.Code {
			blocks[i].Text = indent + strings.ReplaceAll(b.Text, "\n", "\n"+indent)
		}
	}
	return chat.Message{Blocks: blocks}.Text()
}
