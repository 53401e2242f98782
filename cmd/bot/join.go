package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"approvalbot/agents/hook"
	"approvalbot/agents/hook/install"
	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/mask"
	"approvalbot/core/wire"
)

// joinReport is what bot join did. It leaves out the token.
type joinReport struct {
	URL    string           `json:"url"`
	Person approval.Person  `json:"person"`
	Hooks  []install.Report `json:"hooks"`
}

func (a *app) joinCommand() *cobra.Command {
	var agents []string
	var noHooks, allowHTTP bool
	cmd := &cobra.Command{
		Use:   "join URL CODE",
		Short: "Set this machine up for a shared gateway, with the code from bot invite",
		Long: "Exchange an invitation's code for a request token, save it with the gateway's address in the state\n" +
			"folder, and install the hook for each coding agent that you use. Nothing needs to be exported.",
		Example: "  bot join https://approvals.example.com abot-k5w2…",
		Args:    takes(2, 2),
	}
	cmd.Flags().StringSliceVar(&agents, "hook", nil, "install the hook for this `agent`; may be repeated (default: each that you have used here)")
	cmd.Flags().BoolVar(&noHooks, "no-hooks", false, "install no hook")
	cmd.Flags().BoolVar(&allowHTTP, "allow-http", false, "send the code and tokens unencrypted, over a network that you trust")
	cmd.MarkFlagsMutuallyExclusive("hook", "no-hooks")
	return printing(cmd, func(ctx context.Context, args []string, out *output) error {
		targets, err := hookTargets(agents, noHooks)
		if err != nil {
			return err
		}
		dir, err := a.ownStateDir()
		if err != nil {
			return err
		}
		host, _ := os.Hostname() // it only labels the token
		joined, err := client.Join(ctx, dir, args[0], allowHTTP, wire.Join{Code: args[1], Host: host})
		if errors.Is(err, client.ErrBadAddress) {
			return &exitError{exitConfig, err}
		} else if err != nil {
			return err
		}
		report := joinReport{URL: joined.URL, Person: joined.Person}
		report.Hooks, err = a.installHooks(ctx, targets, dir)
		return errors.Join(out.print(report, report.write), err)
	})
}

func hookTargets(agents []string, none bool) (targets []install.Target, err error) {
	if len(agents) == 0 && !none {
		return agentsInUse(), nil
	}
	for _, name := range agents {
		agent, err := hook.ParseName(name)
		if err != nil {
			return nil, usage("--hook: %v", err)
		}
		target, err := install.Find(agent)
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// installHooks leaves alone, with its flags, a hook that is in force and already reads the state folder.
func (a *app) installHooks(ctx context.Context, targets []install.Target, stateDir string) ([]install.Report, error) {
	flags, err := a.hookFlags()
	if err != nil {
		return nil, err
	}
	reports, failures := []install.Report{}, []error{}
	for _, target := range targets {
		report, err := target.Status(ctx)
		sameState := slices.Contains(report.Command, stateDir) || !slices.Contains(slices.Concat(flags, report.Command), "--state-dir")
		if err != nil || !report.InForce() || !sameState {
			report, err = target.Install(ctx, install.Options{Flags: flags, Trust: target.Agent == hook.Codex})
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%w; this machine has joined, so mend that and run `bot hook install %s`", err, target.Agent))
		} else {
			reports = append(reports, report)
		}
	}
	return reports, errors.Join(failures...)
}

func (r joinReport) write(w io.Writer) {
	fmt.Fprintf(w, "Joined %s as %s. From now on bot asks that gateway.\n", mask.Line(r.URL), mask.Line(string(r.Person)))
	if os.Getenv(client.URLEnv)+os.Getenv(client.TokenEnv) != "" {
		fmt.Fprintf(w, "Unset %s and %s: where they are set, they still come first.\n", client.URLEnv, client.TokenEnv)
	}
	for _, report := range r.Hooks {
		describeHook(w, report)
	}
	if len(r.Hooks) == 0 {
		fmt.Fprintln(w, "No hook was installed; `bot hook install AGENT` adds one.")
	} else {
		fmt.Fprintln(w, "Restart any agent that is running.")
	}
	fmt.Fprintln(w, "If you have not sent the code to the bot in a direct chat yet, do that now, so that your cards reach you.")
}
