package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/config"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/policy"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/wire"
)

// checked is a verdict as bot check prints it. It leaves out the binding, which is not masked.
type checked struct {
	Verdict exchange.Outcome `json:"verdict"`
	Reason  string           `json:"reason"`
	// NoObjection marks an allow that leaves the decision to the followed agent's own rules.
	NoObjection bool `json:"noObjection,omitempty"`
	// Stakes say what the command would do, as its card would.
	Stakes []string `json:"stakes,omitempty"`
	// Span is the byte range of the command that is at fault.
	Span     *approval.Span     `json:"span,omitempty"`
	Warnings []string           `json:"warnings,omitempty"`
	Grants   []approval.GrantID `json:"grants,omitempty"`
	// Always says what Allow always would cover.
	Always string `json:"always,omitempty"`
}

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [flags] {TEXT | --batch}",
		Short: "Say what policy makes of a command, running nothing",
		Long: `Print the verdict on a shell command (allow, ask or deny) and why. It asks the gateway
if there is one, and otherwise uses the config alone. It exits 0 whatever the verdict.

--way picks the way of asking: strict (the default), follow (a hook that follows its
agent), dialog (that hook, when the agent would ask), inside (the sandbox) or leave
(bot run in the sandbox). In a sandbox, it always gives the verdict that holds there.

--batch reads {"command":…} lines, each with an optional "cwd", and writes one
{"verdict":…,"reason":…} line for each. A line that cannot be read is denied.`,
		Example: `  bot check 'git diff | tee out'
  bot check --way follow 'git push'
  echo '{"command":"ls -l"}' | bot check --batch`,
	}
	place := withPlace(cmd)
	c := &checker{app: a, notices: cmd.ErrOrStderr()}
	withAgent(cmd, &c.caller.Agent)
	withSession(cmd, &c.caller.Session)
	batch := cmd.Flags().Bool("batch", false, "check the JSON lines on stdin")
	hook := cmd.Flags().Bool("hook", false, "judge as for an agent's hook, and not for bot run")
	way := cmd.Flags().String("way", "strict", "the `way` of asking: strict, follow, dialog, inside or leave")
	completeWith(cmd, "way", "strict", exchange.Follow, exchange.Dialog, exchange.Inside, exchange.Leave)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; put the command in quotes, as in: bot check 'ls -l'", err)
	})

	return printing(cmd, func(ctx context.Context, args []string, out *output) error {
		if len(args) > 1 || *batch == (len(args) == 1) {
			return usage("give one command in quotes, as in: bot check 'ls -l', or --batch alone")
		}
		command, err := place.command()
		if err != nil {
			return err
		}
		if err := c.asking.Way.UnmarshalText([]byte(*way)); err != nil {
			return usage("--way: %v", err)
		}
		command.Launcher = exchange.ByBot
		if *hook || c.asking.Way != exchange.Strict && c.asking.Way != exchange.Leave {
			command.Launcher = exchange.ByAgent
		}
		if err := c.open(ctx, command.Cwd); err != nil {
			return err
		}
		if *batch {
			return c.batch(ctx, command, cmd.InOrStdin(), cmd.OutOrStdout())
		}
		command.Text = args[0]
		result, err := c.check(ctx, command)
		if err != nil {
			return err
		}
		return out.print(result, func(w io.Writer) { explain(w, command.Text, result) })
	})
}

// checker judges commands by the gateway's rules, or by the config's where there is no gateway.
type checker struct {
	app     *app
	caller  wire.Caller
	asking  exchange.Asking
	notices io.Writer
	judge   func(context.Context, exchange.Command) (exchange.Verdict, error)
}

// open chooses once whose rules apply, so that one batch never mixes the two.
func (c *checker) open(ctx context.Context, cwd string) error {
	gateway, err := c.app.ownReader()
	if err != nil {
		return err
	}
	machine := c.app.host()
	machine.Unconfined = machine.Unconfined && c.asking.Way != exchange.Inside
	c.judge = func(ctx context.Context, command exchange.Command) (exchange.Verdict, error) {
		return gateway.Check(ctx, wire.Exec{Caller: c.caller, Asking: c.asking, Command: command, Facts: host.Survey(command, machine)})
	}
	_, err = gateway.SecretEnv(ctx, c.caller, cwd)
	if !client.Unreachable(err) {
		return err
	}
	cfg, dir, err := c.app.installation(config.Env{PolicyOnly: true})
	if err != nil {
		return err
	}
	book, err := core.NewRulebook(cfg, dir, slog.New(slog.NewTextHandler(c.notices, nil)))
	if err != nil {
		return err
	}
	rules, err := book.For(cmp.Or(c.caller.Agent, approval.DefaultAgent))
	if err != nil {
		return err
	}
	fmt.Fprintf(c.notices, "bot: no gateway answered, so this uses the config alone (%s), without stored entries or grants\n", mask.Line(cmp.Or(cfg.Path, "the defaults")))
	c.judge = func(_ context.Context, command exchange.Command) (exchange.Verdict, error) {
		return rules.Judge(policy.Query{Command: &command, Facts: machine, Asking: c.asking}), nil
	}
	return nil
}

// check denies a command that cannot be judged, as bot run would refuse it.
func (c *checker) check(ctx context.Context, command exchange.Command) (checked, error) {
	if strings.TrimSpace(command.Text) == "" {
		return checked{Reason: "the command is empty"}, nil
	}
	if err := command.Validate(); err != nil {
		return checked{Reason: err.Error()}, nil //nolint:nilerr // the refusal is the verdict
	}
	v, err := c.judge(ctx, command)
	if code := fault.CodeOf(err); code == fault.TooLarge || code == fault.Invalid || code == fault.Frozen {
		return checked{Reason: err.Error()}, nil
	}
	if err != nil {
		return checked{Reason: err.Error()}, err
	}
	result := checked{Verdict: v.Outcome, Reason: v.Reason, NoObjection: v.NoObjection, Stakes: v.Stakes, Span: v.Span, Warnings: v.Warnings, Grants: v.Grants}
	if v.Outcome == exchange.Allow && len(v.Leaves) > 0 {
		result.Verdict, result.Span = exchange.Ask, &v.Leaves[0]
		result.Reason = "this part needs your credentials or the host, so it asks to run outside the sandbox"
	}
	if v.Outcome == exchange.Ask && len(v.Offers) > 0 {
		result.Always = v.Offers[0].Summary
	}
	return result, nil
}

func explain(w io.Writer, text string, c checked) {
	fmt.Fprintf(w, "%s: %s\n", c.Verdict, mask.Line(c.Reason))
	if s := c.Span; s != nil && 0 <= s.Start && s.Start < s.End && s.End <= len(text) {
		fmt.Fprint(w, pointAt(text, *s))
	}
	for _, stake := range c.Stakes {
		fmt.Fprintln(w, "At stake:", mask.Line(stake))
	}
	for _, warning := range c.Warnings {
		fmt.Fprintln(w, "Warning:", mask.Line(warning))
	}
	for _, id := range c.Grants {
		fmt.Fprintln(w, "It relies on the stored grant", mask.Line(string(id)))
	}
	if c.Always != "" {
		fmt.Fprintln(w, "Allow always would cover", mask.Line(c.Always))
	}
}

// pointAt draws the line in which span starts, with secrets masked and carets under the span.
func pointAt(text string, span approval.Span) string {
	const margin = 60
	masked := mask.Secrets(text)
	// Masking moves offsets. Each goes to where the masked text before it ends.
	moved := func(offset int) int {
		head, n := mask.Secrets(text[:offset]), 0
		for n < min(len(head), len(masked)) && head[n] == masked[n] {
			n++
		}
		return n
	}
	start := moved(span.Start)
	end := max(start, moved(span.End))
	before := []rune(mask.Line(masked[strings.LastIndexByte(masked[:start], '\n')+1 : start]))
	line, _, _ := strings.Cut(masked[start:], "\n")
	end = min(end-start, len(line))
	token, after := mask.Line(line[:end]), mask.Line(line[end:])
	if len(before) > margin {
		before = append([]rune("…"), before[len(before)-margin:]...)
	}
	rest, carets := token+after, max(1, min(utf8.RuneCountInString(token), margin))
	if utf8.RuneCountInString(rest) > margin {
		rest = fmt.Sprintf("%.*s…", margin, rest)
	}
	return fmt.Sprintf("  %s%s\n  %s%s\n", string(before), rest, strings.Repeat(" ", len(before)), strings.Repeat("^", carets))
}
