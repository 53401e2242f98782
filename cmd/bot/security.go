package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/config"
	"approvalbot/core/mask"
	"approvalbot/core/policy/advice"
	"approvalbot/core/wire"
	"approvalbot/internal/doctor"
	"approvalbot/internal/paths"
)

// finding is a risk, and the agents that it applies to if it is one of policy.
type finding struct {
	advice.Finding
	Agents []approval.AgentID `json:"agents,omitempty"`
}

func (a *app) securityAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Report risky settings",
		Long: `Report risks in each agent's policy, in the modes of the config file and the state
folder, and in the listen address. It needs no gateway; with one, it also checks
the stored allowlist. It exits 0 whatever it finds, unless --strict is given.`,
		Args: takes(0, 0),
	}
	strict := cmd.Flags().Bool("strict", false, "exit 1 if there is a warning or a critical finding")
	return printing(cmd, func(ctx context.Context, _ []string, out *output) error {
		cfg, err := a.loadConfig(config.Env{PolicyOnly: true})
		if err != nil {
			return err
		}
		document, grants, err := a.storedPolicy(ctx)
		if err != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "bot: the stored policy was not fully checked:", mask.Visible(err.Error()))
		}
		findings := auditAgents(cfg, document, grants)
		for _, f := range slices.Concat(a.auditFiles(cfg), auditListen(cfg.Gateway.Listen)) {
			findings = append(findings, finding{Finding: f})
		}
		rank := []approval.Severity{approval.Critical, approval.Warning, approval.Info}
		slices.SortStableFunc(findings, func(a, b finding) int { return slices.Index(rank, a.Severity) - slices.Index(rank, b.Severity) })
		report := struct {
			Findings []finding `json:"findings"`
		}{findings}
		err = out.print(report, func(w io.Writer) { printFindings(w, findings) })
		if err == nil && *strict && len(findings) > 0 && findings[0].Severity != approval.Info {
			return &exitError{status: exitFailure}
		}
		return err
	})
}

// storedPolicy returns as much as the caller's token may read.
func (a *app) storedPolicy(ctx context.Context) (wire.Document, []approval.Grant, error) {
	gateway, err := a.reader()
	if err != nil {
		return wire.Document{}, nil, err
	}
	grants, err := gateway.Grants(ctx)
	if err != nil {
		return wire.Document{}, nil, err
	}
	stored, err := gateway.Policy(ctx)
	return stored.File, grants, err
}

// auditAgents audits every agent that is named anywhere, and reports a shared risk once.
func auditAgents(cfg *config.Config, document wire.Document, grants []approval.Grant) []finding {
	own := map[approval.AgentID][]approval.Grant{approval.DefaultAgent: nil}
	for _, agent := range cfg.Agents.List {
		own[agent.ID] = nil
	}
	for id := range document.Agents {
		own[id] = nil
	}
	for _, grant := range grants {
		own[grant.Agent] = append(own[grant.Agent], grant)
	}
	// "*" stands for the agents that nothing names, which get the global settings.
	shared := own[approval.EveryAgent]
	own[approval.EveryAgent] = nil

	findings, at := []finding{}, map[advice.Finding]int{}
	for _, id := range slices.Sorted(maps.Keys(own)) {
		modes := document.Defaults.Merge(document.Agents[approval.EveryAgent].Modes).Merge(document.Agents[id].Modes)
		for _, f := range advice.Audit(cfg.ToolsFor(id).Exec, modes, slices.Concat(shared, own[id])) {
			if _, seen := at[f]; !seen {
				at[f], findings = len(findings), append(findings, finding{Finding: f})
			}
			findings[at[f]].Agents = slices.Compact(append(findings[at[f]].Agents, id))
		}
	}
	return findings
}

func (a *app) auditFiles(cfg *config.Config) (findings []advice.Finding) {
	check := func(id, what, path string) {
		info, err := os.Stat(path)
		if err != nil {
			return
		}
		rights, fix := doctor.Loose(path, info)
		if rights == 0 {
			return
		}
		severity, can := approval.Warning, "read"
		if rights&0o022 != 0 {
			severity, can = approval.Critical, "change"
		}
		findings = append(findings, advice.Finding{
			ID: id, Severity: severity,
			Detail: fmt.Sprintf("Other users can %s the %s %s (mode %04o).", can, what, path, info.Mode().Perm()),
			Fix:    fix,
		})
	}
	check("fs.config.loose_mode", "config file", cfg.Path)
	for _, path := range cfg.SecretFiles {
		check("fs.secret_file.loose_mode", "secret file", path)
	}
	if dir, err := paths.StateDir(a.stateFlag); err == nil {
		check("fs.state_dir.loose_mode", "state folder", dir)
	}
	return findings
}

func auditListen(address string) []advice.Finding {
	host, _, _ := net.SplitHostPort(address) // the config has checked it
	if strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback() {
		return nil
	}
	return []advice.Finding{{
		ID: "gateway.listen_not_loopback", Severity: approval.Warning,
		Detail: fmt.Sprintf("The gateway listens on %s, so tokens and commands can cross the network unencrypted.", cmp.Or(host, "every address")),
		Fix:    "Set gateway.listen to " + config.DefaultListen + " and reach it through a TLS proxy or a tunnel.",
	}}
}

func printFindings(w io.Writer, findings []finding) {
	if len(findings) == 0 {
		fmt.Fprintln(w, "No risks found.")
	}
	for _, f := range findings {
		heading := fmt.Sprintf("%s: %s", f.Severity, f.ID)
		if len(f.Agents) > 0 {
			heading += fmt.Sprintf(", for agents %v", f.Agents)
		}
		fmt.Fprintf(w, "%s\n  %s\n  Fix: %s\n", mask.Line(heading), mask.Line(f.Detail), mask.Line(f.Fix))
	}
}
