package hook

import (
	"fmt"
	"slices"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/shell"
)

// refusePrompts refuses a command that leaves a shell or an interpreter waiting for input:
// allowing it would allow whatever the model types into it later, which no hook is told of.
func refusePrompts(text string) error {
	if len(text) > exchange.MaxCommandBytes {
		return nil // policy refuses it
	}
	plan := shell.ReadText(text)
	for _, c := range plan.Calls {
		if opensPrompt(c) {
			return fmt.Errorf("%s would wait for input that nobody gets to approve; give it a script, or run each command by itself", c.Program.Name)
		}
	}
	return nil
}

func opensPrompt(c *shell.Call) bool {
	if c.Role != shell.Runs || c.Stdin != shell.Inherited {
		return false
	}
	// These only look a program up, or keep their own input from it.
	if parent := c.Parent; parent != nil {
		looksUp := parent.Program.Name == "command" && slices.ContainsFunc(parent.Args(), func(w shell.Word) bool { return w.Text == "-v" || w.Text == "-V" })
		if looksUp || parent.Program.Name == "xargs" {
			return false
		}
	}
	return c.Code.Form == programs.FromInput || programs.StartsShell(c.Program.Name, shell.Texts(c.Args()))
}
