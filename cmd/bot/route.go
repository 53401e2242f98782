package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
)

// explanation is what would happen to a request that needs a person.
type explanation struct {
	route.Plan
	Answerers []route.Answerer `json:"answerers"`
	Terms     *approval.Terms  `json:"terms,omitempty"`
}

func (a *app) routeExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [flags] [-- PROGRAM [ARG...] | --shell TEXT]",
		Short: "Show who would be prompted and who could answer, sending nothing",
		Long: "Show, from the config, who would be prompted about a request, who could answer it, and why.\n" +
			"Nothing is sent. Whether a command needs a person at all is for `bot check` to say.",
		Example: `  bot route explain
  bot route explain --agent ci -- make deploy
  bot route explain --requested-by alice --dir /srv/prod
  bot route explain --kind plugin --title Deploy --channel telegram --to -100123 --thread 7`,
	}
	asker := withAsker(cmd)
	var subject approval.Subject
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar((*string)(&subject.Kind), "kind", string(approval.Exec), "exec or plugin")
	flags.StringVar(&subject.Command, "shell", "", "the command as shell `text`, for rules that match one")
	flags.StringVar(&subject.Title, "title", "", "a plugin request's title")
	flags.StringVar(&subject.Tool, "tool", "", "a plugin request's tool")
	flags.StringVar(&subject.Cwd, "dir", ".", "the `folder` that the request comes from, for rules that match one")
	_ = flags.MarkHidden("timeout") // withAsker made it, and it moves no prompt

	return printing(cmd, func(ctx context.Context, argv []string, out *output) error {
		switch {
		case !slices.Contains(approval.Kinds, subject.Kind):
			return usage("--kind must be exec or plugin")
		case subject.Command != "" && len(argv) > 0:
			return usage("give the command once: after --, or with --shell")
		case subject.Kind == approval.Exec && subject.Title+subject.Tool != "":
			return usage("--title and --tool need --kind plugin")
		case subject.Kind == approval.Plugin && (subject.Command != "" || len(argv) > 0):
			return usage("a plugin request has no command; describe it with --title and --tool")
		case len(argv) > 0:
			subject.Command = exchange.Command{Argv: argv}.Display()
		}
		caller := asker.caller
		subject.Agent, subject.Session, subject.Origin = cmp.Or(caller.Agent, approval.DefaultAgent), caller.Session, caller.Origin
		cfg, dir, err := a.installation(config.Env{})
		if err != nil {
			return err
		}
		subject.Cwd, err = filepath.Abs(subject.Cwd)
		if err != nil {
			return err
		}
		subject.Cwd = host.RealPath(subject.Cwd)
		subject.Project = host.ProjectPath(a.host(), subject.Cwd)
		if a.gatewayElsewhere(ctx) {
			fmt.Fprintf(cmd.ErrOrStderr(), "bot: this explains this machine's config, but your requests go to %s; run it where that gateway runs\n", mask.Line(a.remoteURL()))
		} else if hasStore(cfg, dir) {
			cfg = a.withMembers(ctx, cfg)
		}
		e, err := explainRoute(cfg, dir, subject, asker.options.RequestedBy)
		if err != nil {
			return err
		}
		return out.print(e, func(w io.Writer) { e.write(w, cfg) })
	})
}

// withMembers adds to a config the people whom the store here has invited or removed.
func (a *app) withMembers(ctx context.Context, cfg *config.Config) *config.Config {
	merged := cfg
	s, _, err := a.openStore(ctx)
	if err == nil {
		defer s.Close()
		merged, err = core.WithMembers(ctx, s.Reader, cfg)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bot: this leaves out who was invited or removed, since the store cannot be read:", mask.Line(err.Error()))
	}
	return merged
}

func explainRoute(cfg *config.Config, dir string, subject approval.Subject, requester approval.Person) (explanation, error) {
	if origin := subject.Origin; origin != nil && origin.To != "" {
		if _, err := route.Resolve(cfg, *origin); err != nil {
			return explanation{}, usage("origin: %v", err)
		}
	}
	rec, err := core.Rehearse(cfg, dir, subject, requester)
	if err != nil {
		return explanation{}, err
	}
	plan := route.Prompts(cfg, rec, func(chat.Account) bool { return true })
	// JSON gets empty lists, and never null.
	plan.Prompts, plan.Notes = append([]route.Prompt{}, plan.Prompts...), append([]route.Note{}, plan.Notes...)
	return explanation{plan, append([]route.Answerer{}, route.Answerers(cfg, rec)...), rec.Terms}, nil
}

func (e explanation) write(w io.Writer, cfg *config.Config) {
	when := func(at time.Time) string {
		if at.IsZero() {
			return "at once"
		}
		return "after " + time.Until(at).Round(time.Second).String()
	}
	nobody := "No chat would be prompted. A terminal or a console could answer; with neither, askFallback decides."
	if e.Terms.Named() {
		nobody = "No chat would be prompted. Unless one of its approvers has a console open, the request is denied."
	}
	newTable(nobody, "PROMPTED\tAS\tWHEN\tWHY", func(p route.Prompt) []string {
		platform := cfg.Account(p.Place.Account.Channel, p.Place.Account.ID).Platform
		if p.Style == approval.Fallback {
			return []string{outbox.Target(platform, p.Place).String(), string(p.Style), "on failure", p.Why}
		}
		return []string{outbox.Target(platform, p.Place).String(), string(p.Style), when(p.NotBefore), p.Why}
	}).print(w, e.Prompts)
	fmt.Fprintln(w)
	newTable("Nobody could answer in a chat.", "MAY ANSWER\tON\tBY\tWHEN\tWHY", func(a route.Answerer) []string {
		how := "any means"
		if a.TypedOnly {
			how = "/approve"
		}
		return []string{wording.Who(a.Actor), string(a.Account), how, when(a.NotBefore), a.Why}
	}).print(w, e.Answerers)
	if t := e.Terms; t.Named() {
		fmt.Fprintln(w)
		for _, demand := range t.Demands {
			people := cmp.Or(approval.Names(slices.Concat(demand.People, demand.Backups)), "nobody")
			fmt.Fprintf(w, "%s: %d of %s must allow.\n", mask.Line(demand.Rule), demand.Quorum, mask.Line(people))
		}
		if why := t.Impossible(); why != "" {
			fmt.Fprintf(w, "It would be denied at once: %s. --requested-by says who asks.\n", mask.Line(why))
		}
	} else if t != nil {
		fmt.Fprintf(w, "\nRule %s applies: %d must allow.\n", mask.Line(t.Rule), max(t.Quorum, 1))
		if t.BarRequester {
			fmt.Fprintln(w, "The requester may not be one of them.")
		}
	}
	if len(e.Notes) > 0 {
		fmt.Fprintln(w)
		newTable("", "PASSED OVER\tWHY", func(n route.Note) []string { return []string{n.Route, n.Why} }).print(w, e.Notes)
	}
}
