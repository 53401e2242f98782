package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/mask"
	"approvalbot/core/policy/host"
	"approvalbot/core/wire"
)

func (a *app) askCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ask --title TITLE",
		Short: "Ask a person about anything else; exit 0 means allowed",
		Long: `Ask a person to allow or deny an action that is not a command.

With --option or --words it is a question instead. The answer is printed, one line for
each chosen option, and it allows nothing: every answer exits 0.

Exit status: 0 allowed or answered, 77 denied, 75 expired or not delivered, 69 gateway unreachable.`,
		Example: `  bot ask --title "Deploy v1.4 to production?" && ./deploy.sh
  bot ask --title "Apply this plan?" --severity critical --detail "$(terraform show -no-color plan)"
  region=$(bot ask --title "Deploy where?" --option eu-west --option us-east)`,
		Args: takes(0, 0),
	}
	asker := withAsker(cmd)
	var subject approval.Subject
	flags := cmd.Flags()
	flags.StringVar(&subject.Title, "title", "", "the question, in one line")
	flags.StringVar(&subject.Description, "description", "", "what the person needs to know")
	flags.StringVar(&subject.Detail, "detail", "", "a diff, a plan or other `text` to show verbatim")
	flags.StringVar(&subject.Tool, "tool", "", "`name` of the tool that would act")
	flags.StringVar((*string)(&subject.Severity), "severity", "", "info, warning or critical (default warning)")
	var question questionFlags
	flags.StringArrayVar(&question.options, "option", nil, "an `answer` to choose from; repeat it for each")
	flags.BoolVar(&question.multiple, "multiple", false, "let several options be chosen")
	flags.BoolVar(&question.words, "words", false, "accept an answer in the person's own words")
	for _, asks := range []string{"option", "words"} {
		cmd.MarkFlagsMutuallyExclusive(asks, "severity")
		cmd.MarkFlagsMutuallyExclusive(asks, "tool")
		cmd.MarkFlagsMutuallyExclusive(asks, "requested-by")
	}
	completeWith(cmd, "severity", approval.Info, approval.Warning, approval.Critical)

	return printing(cmd, func(ctx context.Context, _ []string, out *output) error {
		if strings.TrimSpace(subject.Title) == "" {
			return usage(`give the question with --title, as in: bot ask --title "Deploy to production?"`)
		}
		if question.multiple && len(question.options) == 0 {
			return usage("--multiple needs the options, as in: --option auth --option logs")
		}
		gateway, err := a.requester()
		if err != nil {
			return err
		}
		subject.Cwd, _ = os.Getwd() // a question can be asked from a folder that is gone
		subject.Project = host.ProjectPath(a.host(), subject.Cwd)
		ctx, release := untilSignal(ctx, catchSignals())
		if question.words || len(question.options) > 0 {
			inquiry := wire.Question{Caller: asker.caller, Inquiry: question.inquiry(subject), Project: subject.Project, TimeoutMs: asker.options.TimeoutMs}
			return release(inquire(ctx, gateway, inquiry, out))
		}
		ticket, err := gateway.Question(ctx, asker.caller, subject, asker.options)
		if err == nil {
			err = awaitWithProgress(ctx, ticket, cmd.ErrOrStderr())
		}
		err = release(err)
		if _, refused := errors.AsType[*client.Refusal](err); err == nil || refused {
			return errors.Join(err, out.print(ticket.Approval, func(io.Writer) {}))
		}
		return err
	})
}

// questionFlags turn bot ask from a request for approval into a question.
type questionFlags struct {
	options         []string
	multiple, words bool
}

func (f questionFlags) inquiry(subject approval.Subject) approval.Inquiry {
	in := approval.Inquiry{Text: strings.TrimSpace(subject.Title + "\n" + subject.Description), Detail: subject.Detail, Multiple: f.multiple, ChoicesOnly: !f.words}
	for _, label := range f.options {
		in.Options = append(in.Options, approval.Option{Label: label})
	}
	return in
}

// inquire asks a question and prints its answer.
func inquire(ctx context.Context, gateway *client.Client, question wire.Question, out *output) error {
	q, err := gateway.Inquire(ctx, question)
	if err != nil {
		return err
	}
	if q.Open() && q.DeskOnly {
		return errors.New("this gateway passes on no answers in words, since sessions.steering is off; give --option instead")
	}
	if q.Open() {
		fmt.Fprintf(out.cmd.ErrOrStderr(), "bot: asked; id %s, %s left\n", q.ID, approval.Duration(q.ExpiresAt.Sub(q.CreatedAt).Round(time.Second)))
	}
	q, err = gateway.AwaitReply(ctx, q)
	if _, closed := errors.AsType[*client.NoReply](err); err != nil && !closed {
		return err
	}
	return errors.Join(err, out.print(q, func(w io.Writer) {
		if q.Reply == nil {
			return
		}
		// The labels are printed as they were given, since the stored ones are masked.
		for _, i := range q.Reply.Choices {
			fmt.Fprintln(w, question.Options[i].Label)
		}
		if q.Reply.Text != "" {
			fmt.Fprintln(w, mask.Visible(q.Reply.Text))
		}
	}))
}

// asker holds the flags that say who asks, from where and for how long.
type asker struct {
	caller  wire.Caller
	options wire.Options
	origin  approval.Origin
	timeout approval.Duration
}

// withAsker gives cmd those flags. The caller and the options are complete by the time that it runs.
func withAsker(cmd *cobra.Command) *asker {
	k := &asker{}
	flags := cmd.Flags()
	withAgent(cmd, &k.caller.Agent)
	withSession(cmd, &k.caller.Session)
	flags.Var(&k.timeout, "timeout", "how long a person has to answer (default: the gateway's, 30m unless configured)")
	flags.StringVar((*string)(&k.origin.Channel), "channel", "", "`platform` of the chat that the request comes from, such as telegram")
	flags.StringVar((*string)(&k.origin.Account), "account", "", "the bot's account `id` on that platform")
	flags.StringVar((*string)(&k.origin.To), "to", "", "`id` of that chat")
	flags.StringVar((*string)(&k.origin.Thread), "thread", "", "`id` of the thread or topic in that chat")
	flags.StringVar((*string)(&k.options.RequestedBy), "requested-by", "", "the `person` behind the request, for rules that bar the requester")
	cmd.PreRunE = func(*cobra.Command, []string) error { return k.complete() }
	return k
}

func withAgent(cmd *cobra.Command, agent *approval.AgentID) {
	cmd.Flags().StringVar((*string)(agent), "agent", "", "agent `id` (default: the token's agent, else main)")
}

func withSession(cmd *cobra.Command, session *approval.SessionKey) {
	cmd.Flags().StringVar((*string)(session), "session", "", "`key` of the conversation or task, for follow-ups and session grants")
}

func (k *asker) complete() error {
	k.caller.Host, _ = os.Hostname() // it only labels the card
	k.options.TimeoutMs = client.Millis(k.timeout)
	if k.origin == (approval.Origin{}) {
		return nil
	}
	if k.origin.Channel == "" {
		return usage("--account, --to and --thread need --channel, as in: --channel telegram --to 123456")
	}
	k.caller.Origin = &k.origin
	return nil
}
