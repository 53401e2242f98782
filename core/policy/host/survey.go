package host

import (
	"path"

	"approvalbot/core/policy/effect"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/shell"
)

// Survey gathers every fact that any rules could need to judge cmd. Given Facts, it cuts them down to those.
func Survey(cmd exchange.Command, host exchange.Host) exchange.Facts {
	return lookup.Survey(host, func(files *lookup.Files) {
		if cmd.Validate() != nil {
			return
		}
		if command := effect.OfCommand(cmd, files); command.Gap(shell.TooDeep) == nil {
			command.AskAll()
		}
	})
}

// SurveyTool is Survey for a tool call.
func SurveyTool(call exchange.ToolCall, host exchange.Host) exchange.Facts {
	return lookup.Survey(host, func(files *lookup.Files) {
		if path.IsAbs(call.Cwd) {
			effect.OfTool(call, files).AskAll()
		}
	})
}
