package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"approvalbot/agents/hook"
	"approvalbot/agents/hook/install"
	"approvalbot/core"
	"approvalbot/core/client"
	"approvalbot/core/config"
	"approvalbot/core/mask"
	"approvalbot/core/server"
	"approvalbot/core/wire"
	"approvalbot/internal/doctor"
	"approvalbot/internal/paths"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the config, the store, the gateway, each chat, the hooks and the sandbox",
		Long: "Check the config, the store, the gateway, each account's login, whether each approver can be\n" +
			"reached, the agents' hooks, and the sandbox, which it tries. Each fault comes with its fix.\nIt is safe beside a running gateway.\n\n" +
			"Exit status: 0 nothing failed, 1 a check failed, 78 the config does not load.",
		Example: "  bot doctor\n  bot doctor --send\n  bot doctor --fix",
		Args:    takes(0, 0),
	}
	send := cmd.Flags().Bool("send", false, "send a test card to everybody who is asked about commands")
	fix := cmd.Flags().Bool("fix", false, "add an empty profile for each safe bin that lacks one")
	return printing(cmd, func(ctx context.Context, _ []string, out *output) error {
		failure := exitFailure
		checks, err := a.examine(ctx, *fix, *send)
		if err != nil {
			failure = exitConfig
			checks = append(checks, doctor.Check{Level: doctor.Fail, Name: "config", Detail: err.Error(), Fix: "correct that, then run `bot doctor` again"})
		}
		checks = append(checks, hookChecks(ctx)...)
		report := doctor.NewReport(append(checks, sandboxCheck(ctx)))
		if err := out.print(report, func(w io.Writer) { printChecks(w, report.Checks) }); err != nil || report.OK {
			return err
		}
		return &exitError{status: failure}
	})
}

func printChecks(w io.Writer, checks []doctor.Check) {
	for _, c := range checks {
		fmt.Fprintf(w, "%-5s %s: %s\n", c.Level, mask.Line(c.Name), mask.Line(c.Detail))
		if c.Fix != "" {
			fmt.Fprintf(w, "      fix: %s\n", mask.Line(c.Fix))
		}
	}
}

// examine returns an error only for a config that cannot be used.
func (a *app) examine(ctx context.Context, fix, send bool) (checks []doctor.Check, err error) {
	path, err := paths.Find(a.configFlag)
	if err != nil {
		return nil, err
	}
	if fix && path != "" {
		checks, err = doctor.Fix(path, platforms)
		if err != nil {
			return nil, err
		}
	}
	state := a.localState(ctx)
	defer state.close()
	state.config, err = a.loadConfig(state.env())
	if err != nil {
		return checks, err
	}
	cfg := state.config
	running, err := a.reader()
	if err != nil {
		return checks, err
	}
	defer running.Close()
	remote := a.remoteURL() != ""
	status, health := gatewayChecks(ctx, running, remote)
	checks = append(append(checks, doctor.Config(cfg)...), health...)

	// A machine that only asks has neither a store nor accounts.
	if !remote || len(cfg.Accounts) > 0 {
		checks = append(checks, storeCheck(ctx, state))
		if s, err := state.store(); err == nil {
			cfg, _ = core.WithMembers(ctx, s.Reader, cfg) // the check above reports a store that cannot be read
		}
		checks = append(checks, doctor.Accounts(ctx, cfg, status)...)
		checks = append(checks, doctor.Routes(cfg)...)
		checks = append(checks, doctor.Team(cfg)...)
		if send && status == nil && !remote {
			return append(checks, a.sendAlone(ctx, cfg)...), nil
		}
	}
	if send {
		checks = append(checks, doctor.Send(ctx, running, false)...)
	}
	return checks, nil
}

func gatewayChecks(ctx context.Context, running *client.Client, remote bool) (*wire.Status, []doctor.Check) {
	const name = "gateway"
	status, err := running.Status(ctx)
	switch {
	case client.Unreachable(err) && !remote:
		return nil, []doctor.Check{{Level: doctor.Warn, Name: name, Detail: "it is not running, so every request is refused", Fix: "run `bot serve`"}}
	case err != nil:
		return nil, []doctor.Check{{Level: doctor.Fail, Name: name, Detail: err.Error(), Fix: "check " + client.URLEnv + " and your token, or run `bot join` with a new invitation"}}
	}
	checks := []doctor.Check{doctor.Passed(name, "version %s is running, with %d pending", status.Version, status.Pending)}
	if status.Freeze != nil {
		checks = append(checks, doctor.Check{Level: doctor.Warn, Name: name, Detail: "approvals are frozen", Fix: "run `bot unfreeze`"})
	}
	return &status, checks
}

func storeCheck(ctx context.Context, state *localState) doctor.Check {
	s, err := state.store()
	if err == nil {
		err = s.Ping(ctx)
	}
	if err != nil {
		return doctor.Check{Level: doctor.Fail, Name: "store", Detail: err.Error(), Fix: "check --state-dir and its permissions, or store.url"}
	}
	return doctor.Passed("store", "it opens, and its schema is current")
}

// sendAlone runs a gateway for as long as the test card takes.
func (a *app) sendAlone(ctx context.Context, cfg *config.Config) []doctor.Check {
	o := server.Options{
		FindConfig: func() (string, error) { return cfg.Path, nil },
		Version:    buildVersion(), Platforms: platforms, Log: slog.New(slog.DiscardHandler), SocketOnly: true,
	}
	var g *server.Gateway
	var err error
	o.StateDir, err = a.ownStateDir()
	if err == nil {
		g, err = server.Start(ctx, o)
	}
	if err != nil {
		return []doctor.Check{{Level: doctor.Fail, Name: "test card", Detail: err.Error(), Fix: "mend that; `bot serve` would fail in the same way"}}
	}
	defer g.Close()
	local := client.Local(o.StateDir, "")
	defer local.Close()
	return doctor.Send(ctx, local, true)
}

// agentsInUse are the coding agents that this user seems to have.
func agentsInUse() (targets []install.Target) {
	for _, agent := range hook.Names {
		if target, err := install.Find(agent); err == nil && target.InUse() {
			targets = append(targets, target)
		}
	}
	return targets
}

func hookChecks(ctx context.Context) (checks []doctor.Check) {
	for _, target := range agentsInUse() {
		name := "hook " + string(target.Agent)
		report, err := target.Status(ctx)
		switch {
		case err != nil:
			checks = append(checks, doctor.Check{Level: doctor.Fail, Name: name, Detail: err.Error(), Fix: "correct that file"})
		case !report.Installed:
			checks = append(checks, doctor.Check{Level: doctor.Warn, Name: name, Detail: "not installed, so this agent is not gated", Fix: "run `bot hook install " + string(target.Agent) + "`"})
		case report.InForce():
			checks = append(checks, doctor.Passed(name, "installed in %s", report.Path))
		}
		for _, problem := range report.Problems {
			checks = append(checks, doctor.Check{Level: doctor.Fail, Name: name, Detail: problem.Detail, Fix: problem.Fix})
		}
	}
	return checks
}
