package hook

import (
	"cmp"
	"path/filepath"

	"approvalbot/agents/toolpath"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

// action is a call in the gateway's terms: a command, or else a tool call with its card.
type action struct {
	command *exchange.Command
	tool    wire.Tool
	// search is what the tool reads below its paths.
	search []exchange.Arg
	// unsandboxed is set if the agent would run it outside its own sandbox.
	unsandboxed bool
}

// summary is the command, or the title of any other action.
func (a action) summary() string {
	if a.command != nil {
		return a.command.Text
	}
	return a.tool.Title
}

// translate reads a call.
func (h *handler) translate(c toolCall) (action, error) {
	t, known := h.tools[c.name]
	if !known || c.args.has(t.unless) && !c.args.has(t.command) {
		t = tool{class: exchange.ToolOther}
	}
	project := cmp.Or(h.Project, c.project, c.cwd)
	if t.command != "" {
		command, err := h.shellCommand(t, c, project)
		return action{command: &command, unsandboxed: c.args.set(t.unsandbox)}, err
	}
	machine := h.Host.Describe()
	paths, err := t.paths(c, machine.Home)
	if err != nil {
		return action{}, err
	}
	files := workspace{c.cwd, h.project().Top, machine.Protected}
	// As for a command, a folder elsewhere must not move the project.
	if !within(project, c.cwd) {
		for i, path := range paths {
			paths[i] = toolpath.Absolute(c.cwd, path)
		}
		c.cwd = project
	}
	request := wire.Tool{Call: exchange.ToolCall{Name: c.name, Class: t.class, Paths: paths, Cwd: c.cwd}}
	if t.class == exchange.ToolFetch || t.class == exchange.ToolOther {
		request.Call.SetArguments(encode(c.args))
	}
	request.Title = t.title(c, paths)
	request.Detail, err = t.detail(c, paths, files)
	if err != nil {
		return action{}, err
	}
	search, err := t.opens(c, machine.Home)
	return action{tool: request, search: search}, err
}

func (k contract) shellCommand(t tool, c toolCall, project string) (exchange.Command, error) {
	text, err := c.args.needed(t.command)
	if err != nil {
		return exchange.Command{}, err
	}
	command := exchange.Command{Text: text, Cwd: c.cwd, Launcher: exchange.ByAgent}
	for _, key := range t.dirs {
		dir, err := c.args.text(key)
		if err != nil {
			return command, err
		}
		if dir != "" {
			command.Cwd = filepath.Clean(toolpath.Absolute(c.cwd, dir))
			break
		}
	}
	// Policy takes the folder of a command for the project. A model that picks a folder elsewhere
	// must not move the project with it, so that is judged as the cd that it amounts to.
	if !within(project, command.Cwd) {
		command.Text = exchange.Command{Argv: []string{"cd", command.Cwd}}.Display() + "\n" + text
		command.Cwd = project
	}
	if err := command.Validate(); err != nil || !k.typesLater {
		return command, err
	}
	return command, refusePrompts(text)
}
