package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/agents/job"
	"approvalbot/core/approval"
	"approvalbot/core/chat/card"
	"approvalbot/core/client"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/policy"
)

func (a *app) allowlistCommand() *cobra.Command {
	return group("allowlist", "Manage the stored commands that need no approval",
		a.allowlistAddCommand(),
		a.allowlistRemoveCommand(),
		a.listGrantsCommand("List the stored entries, and what Allow always has stored", func(approval.Grant) bool { return true }),
		a.allowlistExportCommand(),
		a.allowlistImportCommand(),
		a.allowlistSuggestCommand(),
	)
}

func (a *app) allowlistAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add [flags] {PATTERN | --scope prefix -- PROGRAM ARG... | --scope program PROGRAM}",
		Short: "Let a program run without asking",
		Long: `Store an allowlist entry. PATTERN is a glob on the executable's resolved path,
or a bare name, which matches only a lookup through PATH.`,
		Example: `  bot allowlist add /usr/bin/uptime
  bot allowlist add --agent '*' git --arg-pattern '^(status|diff)( |$)'
  bot allowlist add --scope prefix --dir . --for 8h -- npm test`,
		Args: takes(1, anyNumber),
	}
	var grant approval.Grant
	var lifetime approval.Duration
	flags := cmd.Flags()
	flags.StringVar((*string)(&grant.Agent), "agent", string(approval.DefaultAgent), "agent `id`, or '*' for every agent")
	flags.StringVar(&grant.ArgPattern, "arg-pattern", "", "a `regexp` that the space-joined arguments must match")
	flags.StringVar((*string)(&grant.Scope), "scope", string(approval.Pattern), "pattern, prefix (a program and its first arguments) or program")
	flags.StringVar(&grant.Dir, "dir", "", "only in this project `folder`")
	flags.StringVar((*string)(&grant.Session), "session", "", "only in the session with this `key`")
	flags.Var(&lifetime, "for", "only for this long (default: until it is removed)")
	completeWith(cmd, "scope", approval.Pattern, approval.Prefix, approval.Program)

	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if grant.Agent == "" || (lifetime == 0 && flags.Changed("for")) {
			return usage("--agent cannot be empty, nor --for zero; leave a flag out to get its default")
		}
		return completeGrant(&grant, args)
	}
	text := func(w io.Writer, stored approval.Grant) {
		fmt.Fprintf(w, "Stored %s: %s\n", stored.ID, mask.Line("agent "+string(stored.Agent)+" may run "+card.Covers(stored)))
	}
	return calling(cmd, a.operator, text, func(ctx context.Context, gateway *client.Client, _ []string) (approval.Grant, error) {
		if lifetime > 0 {
			grant.ExpiresAt = time.Now().Add(time.Duration(lifetime))
		}
		return gateway.AddGrant(ctx, grant)
	})
}

// completeGrant fills in the program and its arguments, with paths as policy sees them.
func completeGrant(grant *approval.Grant, args []string) (err error) {
	grant.Pattern, grant.Args = args[0], args[1:]
	switch grant.Scope {
	case approval.Pattern, approval.Program:
		if len(grant.Args) > 0 {
			return usage("give one pattern or program, in quotes if it has a *; to fix its first arguments, use --scope prefix -- PROGRAM ARG")
		}
	case approval.Prefix:
		if len(grant.Args) == 0 {
			return usage("a prefix needs a program and an argument, as in: --scope prefix -- npm test")
		}
	default:
		return usage("--scope is pattern, prefix or program")
	}
	if grant.Scope == approval.Pattern && strings.ContainsAny(grant.Pattern, " \t") && !strings.Contains(grant.Pattern, "/") {
		return usage("a pattern names a program, not a command line; use: bot allowlist add --scope prefix -- %s", grant.Pattern)
	}
	if grant.Scope != approval.Pattern && grant.ArgPattern != "" {
		return usage("--arg-pattern goes only with --scope pattern")
	}
	// A builtin, such as echo, is valid as it stands.
	if grant.Scope != approval.Pattern && (strings.Contains(grant.Pattern, "/") || policy.ValidateGrant(approval.Grant{Scope: approval.Program, Pattern: grant.Pattern}) != nil) {
		// Policy follows the links in a program's folder, but keeps the program's own name.
		if !strings.Contains(grant.Pattern, "/") {
			grant.Pattern, err = exec.LookPath(grant.Pattern)
			if err != nil {
				return usage("%v; give the program's absolute path", err)
			}
		}
		dir, err := realFolder(filepath.Dir(grant.Pattern))
		grant.Pattern = filepath.Join(dir, filepath.Base(grant.Pattern))
		if err != nil {
			return err
		}
	}
	if _, err := os.Readlink(grant.Pattern); err == nil && filepath.IsAbs(grant.Pattern) {
		grant.Target, _ = filepath.EvalSymlinks(grant.Pattern) // a link to nothing has no target
	}
	if grant.Dir != "" {
		grant.Dir, err = realFolder(grant.Dir)
	}
	return err
}

// realFolder follows a folder's links. An absolute one that is not here is kept, since it may be another machine's.
func realFolder(name string) (string, error) {
	path, err := job.Folder(".", name)
	if err == nil {
		return filepath.EvalSymlinks(path)
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name), nil
	}
	return "", err
}

func (a *app) allowlistRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove {ID | PATTERN}",
		Short:   "Remove an entry by its id, or all of an agent's entries with a pattern",
		Example: "  bot allowlist remove /usr/bin/uptime\n  bot allowlist remove --agent '*' git",
		Args:    takes(1, 1),
	}
	agent := cmd.Flags().String("agent", string(approval.DefaultAgent), "the agent `id` whose pattern it is, or '*'")
	return connected(cmd, a.operator, func(ctx context.Context, gateway *client.Client, args []string, out *output) error {
		grants, err := gateway.Grants(ctx)
		if err != nil {
			return err
		}
		var ids []string
		for _, g := range grants {
			if string(g.ID) == args[0] || (g.Pattern == args[0] && string(g.Agent) == *agent) {
				ids = append(ids, string(g.ID))
			}
		}
		if len(ids) == 0 {
			return fault.New(fault.NotFound, "agent %s has no stored entry %q; see `bot allowlist list`, and tools.exec.allowlist in the config", *agent, args[0])
		}
		return revokeGrants(ctx, gateway, ids, out)
	})
}
