package main

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
	"approvalbot/core/gate"
	"approvalbot/core/mask"
	"approvalbot/core/policy"
)

// explanation is what would happen to a request that needs a person.
type explanation struct {
	route.Plan
	Answerers []route.Answerer `json:"answerers"`
	Terms     *approval.Terms  `json:"terms,omitempty"`
}

func (a *app) routeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [flags] [-- PROGRAM [ARG...] | --shell TEXT]",
		Short: "Show who would be prompted and who could answer, sending nothing",
		Long: "Show, from the config, who would be prompted about a request, who could answer it, and why.\n" +
			"Nothing is sent. Whether a command needs a person at all is for `bot check` to say.",
		Example: `  bot route explain
  bot route explain --agent ci -- make deploy
  bot route explain --kind plugin --title Deploy --channel telegram --to -100123 --thread 7`,
	}
	asker, out := withAsker(cmd), withOutput(cmd)
	var subject approval.Subject
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar((*string)(&subject.Kind), "kind", string(approval.Exec), "exec or plugin")
	flags.StringVar(&subject.Command, "shell", "", "the command as shell `text`, for rules that match one")
	flags.StringVar(&subject.Title, "title", "", "a plugin request's title")
	flags.StringVar(&subject.Tool, "tool", "", "a plugin request's tool")
	_ = flags.MarkHidden("timeout") // withAsker made it, and it moves no prompt

	cmd.RunE = func(_ *cobra.Command, argv []string) error {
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
			subject.Command = policy.Command{Argv: argv}.Display()
		}
		caller, _, err := asker.resolve()
		if err != nil {
			return err
		}
		subject.Agent, subject.Session, subject.Origin = cmp.Or(caller.Agent, approval.DefaultAgent), caller.Session, caller.Origin
		cfg, err := a.loadConfig(config.Env{})
		if err != nil {
			return err
		}
		e, err := a.explain(cfg, subject)
		if err != nil {
			return err
		}
		return out.print(e, func(w io.Writer) { e.write(w, cfg) })
	}
	return group("route", "See where requests go", cmd)
}

func (a *app) explain(cfg *config.Config, subject approval.Subject) (explanation, error) {
	if origin := subject.Origin; origin != nil && origin.To != "" {
		if _, err := route.Resolve(cfg, *origin); err != nil {
			return explanation{}, usage("origin: %v", err)
		}
	}
	rules, err := a.teamRules(cfg, subject)
	if err != nil {
		return explanation{}, err
	}
	rec := &approval.Record{Subject: subject}
	rec.CreatedAt = time.Now().UTC()
	rec.Terms = route.Terms(cfg, rules, rec)
	plan := route.Prompts(cfg, rec, func(chat.Account) bool { return true })
	// JSON gets empty lists, and never null.
	plan.Prompts, plan.Notes = append([]route.Prompt{}, plan.Prompts...), append([]route.Note{}, plan.Notes...)
	return explanation{plan, append([]route.Answerer{}, route.Answerers(cfg, rec)...), rec.Terms}, nil
}

// teamRules names the team rules that match a request.
func (a *app) teamRules(cfg *config.Config, subject approval.Subject) ([]string, error) {
	dir, err := a.stateDir()
	if err != nil {
		return nil, err
	}
	book, err := gate.NewRulebook(cfg, dir, slog.Default())
	if err != nil {
		return nil, err
	}
	rules, err := book.For(subject.Agent)
	if err != nil {
		return nil, err
	}
	query := policy.Query{Direct: true, Title: subject.Title, Project: subject.Project}
	if subject.Kind == approval.Exec {
		query.Command = &policy.Command{Text: subject.Command, Cwd: "/", Launcher: policy.ByAgent}
	} else {
		query.Call = &policy.ToolCall{Name: cmp.Or(subject.Tool, subject.Title, string(approval.Plugin))}
	}
	return rules.Judge(query).Rules, nil
}

func (e explanation) write(w io.Writer, cfg *config.Config) {
	when := func(at time.Time) string {
		if at.IsZero() {
			return "at once"
		}
		return "after " + time.Until(at).Round(time.Second).String()
	}
	table(w, "No chat would be prompted. A terminal or a console could answer; with neither, askFallback decides.",
		"PROMPTED\tAS\tWHEN\tWHY", e.Prompts, func(p route.Prompt) []string {
			platform := cfg.Account(p.Place.Account.Channel, p.Place.Account.ID).Platform
			if p.Style == approval.Fallback {
				return []string{outbox.Target(platform, p.Place).String(), string(p.Style), "on failure", p.Why}
			}
			return []string{outbox.Target(platform, p.Place).String(), string(p.Style), when(p.NotBefore), p.Why}
		})
	fmt.Fprintln(w)
	table(w, "Nobody could answer in a chat.", "MAY ANSWER\tON\tBY\tWHEN\tWHY", e.Answerers, func(a route.Answerer) []string {
		how := "any means"
		if a.TypedOnly {
			how = "/approve"
		}
		return []string{card.Who(a.Actor), string(a.Account), how, when(a.NotBefore), a.Why}
	})
	if t := e.Terms; t != nil {
		fmt.Fprintf(w, "\nRule %s applies: %d must allow.\n", mask.Line(t.Rule), max(t.Quorum, 1))
		if t.BarRequester {
			fmt.Fprintln(w, "The requester may not be one of them.")
		}
	}
	if len(e.Notes) > 0 {
		fmt.Fprintln(w)
		table(w, "", "PASSED OVER\tWHY", e.Notes, func(n route.Note) []string { return []string{n.Route, n.Why} })
	}
}
