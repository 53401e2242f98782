package main

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/wire"
)

func (a *app) askCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ask --title TITLE",
		Short: "Ask a person about anything else; exit 0 means allowed",
		Long: `Ask a person to allow or deny an action that is not a command.

Exit status: 0 allowed, 77 denied, 75 expired or not delivered, 69 gateway unreachable.`,
		Example: `  bot ask --title "Deploy v1.4 to production?" && ./deploy.sh
  bot ask --title "Apply this plan?" --severity critical --detail "$(terraform show -no-color plan)"`,
		Args: takes(0, 0),
	}
	asker, out := withAsker(cmd), withOutput(cmd)
	var subject approval.Subject
	flags := cmd.Flags()
	flags.StringVar(&subject.Title, "title", "", "the question, in one line")
	flags.StringVar(&subject.Description, "description", "", "what the person needs to know")
	flags.StringVar(&subject.Detail, "detail", "", "a diff, a plan or other `text` to show verbatim")
	flags.StringVar(&subject.Tool, "tool", "", "`name` of the tool that would act")
	flags.StringVar((*string)(&subject.Severity), "severity", "", "info, warning or critical (default warning)")
	completeWith(cmd, "severity", approval.Info, approval.Warning, approval.Critical)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if strings.TrimSpace(subject.Title) == "" {
			return usage(`give the question with --title, as in: bot ask --title "Deploy to production?"`)
		}
		caller, options, err := asker.resolve()
		if err != nil {
			return err
		}
		gateway, err := a.requester()
		if err != nil {
			return err
		}
		subject.Cwd, _ = os.Getwd() // it only labels the card
		signals := catchSignals()
		ctx, release := untilSignal(cmd.Context(), signals)
		ticket, err := gateway.Question(ctx, caller, subject, options)
		if err == nil {
			err = awaitAloud(ctx, ticket, cmd.ErrOrStderr())
		}
		err = release(err)
		if _, refused := errors.AsType[*client.Refusal](err); err == nil || refused {
			return errors.Join(err, out.print(ticket.Approval, func(io.Writer) {}))
		}
		return err
	}
	return cmd
}

// asker holds the flags that say who asks, from where and for how long.
type asker struct {
	caller  wire.Caller
	origin  approval.Origin
	timeout approval.Duration
	person  approval.Person
}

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
	flags.StringVar((*string)(&k.person), "requested-by", "", "the `person` behind the request, for rules that bar the requester")
	return k
}

func withAgent(cmd *cobra.Command, agent *approval.AgentID) {
	cmd.Flags().StringVar((*string)(agent), "agent", "", "agent `id` (default: the token's agent, else main)")
}

func withSession(cmd *cobra.Command, session *approval.SessionKey) {
	cmd.Flags().StringVar((*string)(session), "session", "", "`key` of the conversation or task, for follow-ups and session grants")
}

func (k *asker) resolve() (wire.Caller, wire.Options, error) {
	caller := k.caller
	caller.Host, _ = os.Hostname() // it only labels the card
	if k.origin != (approval.Origin{}) {
		if k.origin.Channel == "" {
			return caller, wire.Options{}, usage("--account, --to and --thread need --channel, as in: --channel telegram --to 123456")
		}
		caller.Origin = &k.origin
	}
	return caller, wire.Options{TimeoutMs: client.Millis(k.timeout), RequestedBy: k.person}, nil
}
