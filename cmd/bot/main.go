// Command bot is the approval gateway and its clients.
// A subcommand returns an error, and execute prints it with control characters escaped and turns it into the exit status.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"approvalbot/core/mask"
)

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	root := rootCommand()
	root.SetArgs(args)
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Name() != "serve" {
			delayFirstCollection()
		}
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		err := cmd.ValidateFlagGroups()
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(context.Background())
	if err != nil && !started {
		// Cobra indents its suggestions with a tab, which would be shown as an escape.
		err = usage("%s\nSee '%s --help'.", strings.ReplaceAll(err.Error(), "\n\t", "\n  "), cmd.CommandPath())
	}
	if err != nil && err.Error() != "" {
		fmt.Fprintln(os.Stderr, "bot:", mask.Visible(err.Error()))
	}
	return exitStatus(err)
}

// delayFirstCollection spares a short command a garbage collection, which would add a fifth to its time:
// start-up alone nearly fills the first heap. Later heaps grow as usual, or a large input would take twice the memory.
func delayFirstCollection() {
	usual := debug.SetGCPercent(300)
	// Nothing refers to this object, so its cleanup runs after the first collection.
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

func rootCommand() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:   "bot",
		Short: "Ask a person before an agent or a script acts",
		Example: `  bot serve                 # start the gateway
  bot run -- make deploy    # runs once policy or a person allows it
  bot init                  # connect a chat app`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.configFlag, "config", "", "config `file` (default $APPROVALBOT_CONFIG, else approvalbot/config.json5 in your config folder)")
	root.PersistentFlags().StringVar(&a.stateFlag, "state-dir", "", "state `folder` (default $APPROVALBOT_STATE_DIR, else ~/.local/state/approvalbot)")

	add := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	add("The gateway",
		a.serveCommand(),
		a.serviceCommand(),
		a.initCommand(),
		a.linkCommand(),
		a.doctorCommand(),
		group("route", "See where requests go", a.routeExplainCommand()),
		group("import", "Bring settings over from another program", a.importOpenClawCommand()),
		group("audit", "Export and verify the event log, where the gateway's store is", a.auditExportCommand(), a.auditVerifyCommand()),
		a.backupCommand(),
		a.restoreCommand(),
		group("store", "Change where the store is", a.storeMoveCommand()),
		a.versionCommand(),
	)
	add("People",
		a.inviteCommand(),
		a.joinCommand(),
		group("people", "List and remove the people of a shared gateway", a.peopleListCommand(), a.peopleRemoveCommand()),
		group("token", "Create, list and revoke tokens", a.tokenCreateCommand(), a.tokenListCommand(), a.tokenRevokeCommand()),
	)
	add("Answering",
		a.pendingCommand(),
		a.showCommand(),
		a.approveCommand(),
		a.denyCommand(),
		a.answerCommand(),
		a.sessionsCommand(),
		a.historyCommand(),
		a.consoleCommand(),
		a.freezeCommand(),
		a.unfreezeCommand(),
	)
	add("Asking",
		a.runCommand(),
		a.askCommand(),
		a.waitCommand(),
		a.followUpsCommand(),
	)
	add("Agents",
		a.hookCommand(),
		a.mcpCommand(),
		a.sandboxCommand(),
		a.undoCommand(),
	)
	root.AddCommand(sandboxStages()...)
	add("Policy",
		a.checkCommand(),
		a.allowlistCommand(),
		a.grantsCommand(),
		group("security", "Check the set-up for risks", a.securityAuditCommand()),
	)
	return root
}
