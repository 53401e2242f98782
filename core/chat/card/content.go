package card

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/mask"
)

// headline is what a phone's notification shows.
func headline(rec *approval.Record, status approval.Status) string {
	state := "Approval needed"
	if status != approval.Pending && status != "" {
		state = strings.ToUpper(string(status[:1])) + string(status[1:])
	}
	kind := "command"
	if rec.Kind != approval.Exec {
		kind = "action, " + string(cmp.Or(rec.Severity, approval.Warning))
	}
	return state + ": " + asker(rec.Agent, rec.Host, cmp.Or(rec.Project, rec.Cwd)) + " (" + shorten(mask.Line(kind), maxName) + ")"
}

// pathTail keeps the end of a long path, which is the part that tells projects apart.
func pathTail(path string) string {
	runes := []rune(path)
	if len(runes) <= maxName {
		return path
	}
	tail := string(runes[len(runes)-maxName+1:])
	if slash := strings.IndexAny(tail, `/\`); slash >= 0 && slash < len(tail)-1 {
		tail = tail[slash:]
	}
	return ellipsis + tail
}

// content gathers blocks. Each of the requester's lines is behind a label or in
// a code block, so that none passes for one of the card's own.
type content []chat.Block

func (c *content) line(label, value string) {
	if value != "" {
		*c = append(*c, chat.Block{Text: label + ": " + mask.Line(value)})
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
	*c = append(*c, chat.Block{Text: label + ":"}, chat.Block{Text: mask.Visible(text), Code: true})
}

// subject is what is being approved, and what to know about it.
func subject(rec *approval.Record) content {
	c := make(content, 0, 12)
	c.line("Action", rec.Title)
	if strings.Contains(rec.Description, "\n") {
		c.code("Description", rec.Description)
	} else {
		c.line("Description", rec.Description)
	}
	c.line("Tool", rec.Tool)
	c.line("Plugin", rec.PluginID)
	c.code("Command", rec.Command)
	c.code("Detail", rec.Detail)
	c.line("Folder", rec.Cwd)
	if len(rec.Env) > 0 {
		pairs := slices.Sorted(maps.Keys(rec.Env))
		for i, name := range pairs {
			pairs[i] = mask.Line(name + "=" + rec.Env[name])
		}
		c.code("Environment", strings.Join(pairs, "\n"))
	}
	c.line("Requested by", string(rec.RequestedBy))
	c.line("Why", rec.Why)
	for _, warning := range rec.Warnings {
		c.line("Warning", warning)
	}
	return c
}

// stakes is what an answer would bring about, while one can still be given.
func stakes(rec *approval.Record) content {
	var c content
	if t := rec.Terms; t != nil && t.BarRequester {
		c.line("Rule", t.Rule+" (the requester may not approve)")
	} else if t != nil {
		c.line("Rule", t.Rule)
	}
	if !rec.Allows(approval.AllowAlways) {
		return c
	}
	if offer, ok := rec.Offer(""); ok {
		c.line("Always covers", offer.Summary)
	}
	if offer, ok := suggestion(rec); ok {
		c.line("Or allow"+lifetime(rec.Suggested), offer.Summary)
	}
	return c
}

func shortID(rec *approval.Record) string { return mask.Line(rec.ID.Short()) }

func deadline(rec *approval.Record) chat.Block {
	life := spoken(rec.ExpiresAt.Sub(rec.CreatedAt).Round(time.Second))
	return chat.Block{Text: "Expires at " + clock(rec.ExpiresAt, rec) + " (" + life + ") · id " + shortID(rec)}
}

// instructions say how to answer in this style on this platform.
func instructions(rec *approval.Record, style approval.Style, traits chat.Traits) content {
	var legend, lines []string
	buttons := style == approval.Card && traits.Buttons
	command := cmp.Or(traits.CommandPrefix, "/") + "approve " + shortID(rec) + " "
	for _, choice := range Choices(rec) {
		if style == approval.Card && choice.reacts(traits) {
			legend = append(legend, traits.Reactions[choice.Decision()]+" "+choice.Label(rec))
		}
		if choice != AllowTimed || !buttons && style != approval.Fallback {
			lines = append(lines, command+choice.typed(rec))
		}
	}
	lead := "Reply with one of:"
	if len(legend) > 0 {
		lead = "React with " + strings.Join(legend, ", ") + ", or reply:"
	} else if buttons {
		lead = "Or reply:"
	}
	c := content{deadline(rec), {Text: lead}, {Text: strings.Join(lines, "\n"), Code: true}}
	if style != approval.Card {
		// A chat with no buttons may hold nobody who is allowed to type the line.
		c = append(c, chat.Block{Text: "Operators can also use the console, or bot approve or bot deny."})
	}
	return c
}

// Text is the whole request for a terminal, with no final newline.
func Text(rec *approval.Record) string {
	blocks := append(content{{Text: headline(rec, rec.Status)}}, subject(rec)...)
	if rec.Status == approval.Pending {
		blocks = append(blocks, stakes(rec)...)
		blocks.line("Progress", progress(rec))
		blocks = append(blocks, deadline(rec))
	} else {
		blocks = append(blocks, chat.Block{Text: Outcome(rec) + " · id " + shortID(rec)})
	}
	return plainText(blocks)
}

// indent stands for a tab, and sets code apart in a terminal.
const indent = "    "

// visible is mask.Visible for text of several lines, in which tabs are indentation.
// A tab elsewhere in a line is still shown as an escape.
func visible(text string) string {
	if !strings.Contains(text, "\t") {
		return mask.Visible(text)
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		// The lines of a diff begin with a sign.
		sign := len(line) - len(strings.TrimPrefix(strings.TrimPrefix(line, "+"), "-"))
		end := len(line) - len(strings.TrimLeft(line[sign:], " \t"))
		out.WriteString(strings.ReplaceAll(line[:end], "\t", indent))
		out.WriteString(mask.Visible(line[end:]))
	}
	return out.String()
}

// asker names who is asking and where: "claude · laptop · /src/shop".
func asker(agent approval.AgentID, host, project string) string {
	names := []string{shorten(mask.Line(string(cmp.Or(agent, approval.DefaultAgent))), maxName)}
	if host != "" {
		names = append(names, shorten(mask.Line(host), maxName))
	}
	if project != "" {
		names = append(names, pathTail(mask.Line(project)))
	}
	return strings.Join(names, " · ")
}

func plainText(blocks content) string {
	for i, b := range blocks {
		if b.Code {
			blocks[i].Text = indent + strings.ReplaceAll(b.Text, "\n", "\n"+indent)
		}
	}
	return chat.Message{Blocks: blocks}.Text()
}
