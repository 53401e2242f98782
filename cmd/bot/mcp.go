package main

import (
	"cmp"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"approvalbot/agents/job"
	"approvalbot/agents/mcpgate"
)

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve gated tools to an MCP client, or gate another server's",
		Long: `Serve MCP on stdin and stdout, with the tools run_command, ask_approval, ask_question and
wait_for_result. When the client leaves, its pending requests are withdrawn.`,
		Example: `  claude mcp add approvals -- bot mcp --agent claude`,
		Args:    cobra.NoArgs,
	}
	asker := withAsker(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		requester, err := a.mcpRequester(asker)
		if err != nil {
			return err
		}
		ctx, release := untilSignal(cmd.Context(), catchSignals())
		return release(mcpgate.Serve(ctx, requester, buildVersion(), &mcp.StdioTransport{}))
	}
	cmd.AddCommand(a.mcpProxyCommand())
	return cmd
}

func (a *app) mcpProxyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proxy [flags] -- SERVER [ARG...]",
		Short: "Start an MCP server and gate its tool calls",
		Long: `Start a stdio MCP server and stand between it and the client. Each tools/call goes
to the gateway as the tool mcp__NAME__TOOL; everything else passes unchanged.
It exits with the server's status.`,
		Example: `  bot mcp proxy --name files -- npx @modelcontextprotocol/server-filesystem ~/notes`,
	}
	asker := withAsker(cmd)
	cmd.Flags().SetInterspersed(false)
	name := cmd.Flags().String("name", "", "the server's `name` on cards and in tools.plugin rules (default: its program and a hash of its arguments)")
	cmd.RunE = func(cmd *cobra.Command, argv []string) error {
		if len(argv) == 0 {
			return usage("give the server's command line, as in: bot mcp proxy -- npx SERVER")
		}
		requester, err := a.mcpRequester(asker)
		if err != nil {
			return err
		}
		ctx, release := untilSignal(cmd.Context(), catchSignals())
		status, err := mcpgate.Proxy{Requester: requester, Argv: argv, Name: *name}.Run(ctx, os.Stdin, os.Stdout, os.Stderr)
		return release(cmp.Or(err, exitWith(status)))
	}
	return cmd
}

func (a *app) mcpRequester(asker *asker) (r mcpgate.Requester, err error) {
	surviveBrokenPipes()
	r.Caller, r.Options = asker.caller, asker.options
	r.Cwd, err = job.Folder(".", "")
	if err != nil {
		return r, err
	}
	r.Host = a.host()
	r.Gateway, err = a.requester()
	return r, err
}
