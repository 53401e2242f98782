package inbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/store"
)

const help = `/approve ID allow-once
/approve ID allow-always [--for 30m] [--scope exact|prefix|program] [--session]
/approve ID deny [reason]
/pending: what is waiting for you
/whoami: your id and this chat's, for the config
/freeze [reason]: stop everything from being allowed
Owners: /unfreeze, /diagnostics, /export-trajectory`

func (v visit) text(ctx context.Context, text chat.Text) (reply, error) {
	if answer, handled, err := v.router.LinkInChat(ctx, v.chatter(), text.Body); handled {
		return say(chat.Done, answer), err
	}
	name, words := splitCommand(text.Body)
	if name == "" {
		return reply{}, nil
	}
	if err := v.remember(ctx); err != nil {
		return reply{}, err
	}
	switch name {
	case "approve":
		return v.approve(ctx, words)
	case "deny":
		return v.approve(ctx, slices.Insert(words, min(1, len(words)), string(approval.Deny)))
	case "pending":
		return v.pending(ctx)
	case "whoami":
		return v.whoami(), nil
	case "help", "start":
		prefix := cmp.Or(v.account.Adapter.Traits().CommandPrefix, "/")
		return say(chat.Done, strings.ReplaceAll(help, "/", prefix)), nil
	case "freeze", "unfreeze":
		return v.freeze(ctx, name == "freeze", strings.Join(words, " "))
	case core.Diagnostics, core.Trajectory:
		return v.report(ctx, name)
	}
	return reply{}, nil // it may be meant for another bot
}

// remember lets requesters name this chat as their origin, once an authorized person has addressed the bot in it.
func (v visit) remember(ctx context.Context) error {
	if v.In.Direct() || !v.authorized() {
		return nil
	}
	return v.router.RememberChat(ctx, v.place())
}

func (v visit) whoami() reply {
	here := outbox.Target(v.account.Platform, v.place())
	target := fmt.Sprintf("{ channel: %q, accountId: %q, to: %q", here.Channel, here.Account, here.To)
	if here.Thread != "" {
		target += fmt.Sprintf(", threadId: %q", here.Thread)
	}
	return reply{chat.Done, []chat.Block{
		{Text: "Your id, for a list of approvers:"}, {Text: string(v.From.ID), Code: true},
		{Text: "For commands.ownerAllowFrom and people:"}, {Text: string(here.Channel) + ":" + string(v.From.ID), Code: true},
		{Text: "This chat, as a target:"}, {Text: target + " }", Code: true},
	}}
}

// listed fits the smallest platform's one message.
const listed = 12

func (v visit) pending(ctx context.Context) (reply, error) {
	if !v.authorized() {
		return say(chat.Refused, "You are not allowed to see requests; /whoami shows the id for an owner to add."), nil
	}
	var lines []string
	var others int
	for a, err := range v.router.Answerable(ctx, v.chatter(), store.Filter{Status: approval.Pending}) {
		if err != nil {
			return reply{}, err
		}
		if len(lines) == listed || !v.In.Direct() && !v.Inline && !v.shownHere(a) {
			others++
			continue
		}
		age := time.Since(a.CreatedAt).Round(time.Second)
		lines = append(lines, fmt.Sprintf("%s  %s  %s  %s", a.ID.Short(), card.Brief(string(a.Agent), 20), age, card.Brief(a.Summary(), 80)))
	}
	if len(lines)+others == 0 {
		return say(chat.Done, "Nothing is waiting for you."), nil
	}
	r := say(chat.Done, fmt.Sprintf("%d waiting for you.", len(lines)+others))
	if len(lines) > 0 {
		r.blocks = append(r.blocks, chat.Block{Text: strings.Join(lines, "\n"), Code: true})
	}
	if others > 0 {
		r.blocks = append(r.blocks, chat.Block{Text: fmt.Sprintf("%d not shown here. Ask in a private chat, or run `bot pending`.", others)})
	}
	return r, nil
}

// shownHere reports whether a group has already been shown a request's command.
func (v visit) shownHere(record *approval.Record) bool {
	here := outbox.Target(v.account.Platform, v.place())
	return slices.ContainsFunc(record.Deliveries, func(d approval.Delivery) bool {
		return d.Style != approval.Fallback && d.Channel == here.Channel && d.Account == here.Account && d.To == here.To
	})
}

func (v visit) freeze(ctx context.Context, frozen bool, reason string) (reply, error) {
	text := "The freeze is lifted."
	if frozen {
		text = "Frozen. Nothing is allowed until an owner sends /unfreeze."
	}
	return say(chat.Done, text), v.router.FreezeInChat(ctx, v.chatter(), frozen, reason)
}

func (v visit) report(ctx context.Context, name string) (reply, error) {
	if !v.owner() {
		return say(chat.Refused, "You are not allowed to do that: /"+name+" is for owners."), nil
	}
	return say(chat.Done, "The owner is being asked in private."), v.router.AskReport(ctx, store.Report{Name: name, From: v.place()}, v.router.Actor(v.chatter()))
}
