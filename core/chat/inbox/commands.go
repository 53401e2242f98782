package inbox

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"approvalbot/core"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/chat/route"
	"approvalbot/core/store"
)

func (h handler) text(ctx context.Context, text chat.Text) (response, error) {
	// An invitation's code comes from somebody who is not listed yet.
	if answer, handled, err := h.router.LinkInChat(ctx, h.chatter(), text.Body); handled {
		return say(chat.Done, answer), err
	}
	name, rest := splitCommand(text.Body)
	if name == "" {
		return h.words(ctx, text)
	}
	commands := chat.Commands()
	named := func(c chat.Command) bool { return c.Name == name }
	// "/status returns 500" is a sentence, since that command takes no arguments.
	wellFormed := func(c chat.Command) bool { return named(c) && (c.Args != "" || rest == "") }
	if !slices.ContainsFunc(commands, wellFormed) && h.listed() {
		d, err := h.repliedTo(ctx, text)
		if err != nil {
			return response{}, err
		}
		if d != nil && (outbox.IsCard(d) || d.Session != 0) {
			return h.wordsLikeACommand(ctx, text, name)
		}
	}
	if name == "start" { // what Telegram sends when somebody opens a bot
		name = "help"
	}
	known := slices.ContainsFunc(commands, named)
	// On a person's own account a mention is of the person: "@ana help me carry the shopping" asks nothing of the bot.
	if h.traits.Personal && !h.In.Direct() && !slices.ContainsFunc(commands, wellFormed) {
		return response{}, nil
	}
	if !known && !h.authorized() {
		return response{}, nil // it may be meant for another bot
	}
	// From now on, requesters may name this chat as their origin.
	if !h.In.Direct() && h.authorized() {
		if err := h.router.RememberChat(ctx, h.place()); err != nil {
			return response{}, err
		}
	}
	if !known {
		return h.help(chat.Invalid, "There is no command "+wording.Brief(h.typed(name), maxSummary)+". These are the commands:"), nil
	}
	return h.command(ctx, text, name, rest)
}

// command runs one of chat.Commands.
func (h handler) command(ctx context.Context, text chat.Text, name, rest string) (response, error) {
	switch name {
	case "help":
		return h.help(chat.Done, "These are the commands:"), nil
	case "whoami":
		return h.whoami(), nil
	case "approve":
		return h.approve(ctx, arguments(rest))
	case "deny":
		return h.deny(ctx, arguments(rest))
	case "freeze", "unfreeze":
		return h.freeze(ctx, name == "freeze", strings.Join(arguments(rest), " "))
	case core.Diagnostics, core.Trajectory:
		return h.report(ctx, name)
	}
	// A member who approves nothing still has requests of their own.
	listsOwn := h.listed() && (name == "pending" || name == "history")
	if !h.authorized() && !listsOwn {
		return say(chat.Refused, "You are not allowed to see requests or sessions; "+h.typed("whoami")+" shows the id for an owner to add."), nil
	}
	switch name {
	case "answer":
		return h.answerCommand(ctx, rest)
	case "pending":
		return h.pending(ctx)
	case "status":
		return h.status(ctx)
	case "history":
		return h.history(ctx, strings.TrimSpace(dropFormatting(rest)))
	case "grants":
		return h.grants(), nil
	case "revoke":
		return h.revoke(ctx, rest)
	case "stop", "resume":
		return h.stop(ctx, text, rest, name == "stop")
	case "away", "back":
		return h.away(ctx, name == "away")
	}
	return response{}, fmt.Errorf("the command %q is listed but not handled", name)
}

func (h handler) help(outcome chat.Outcome, title string) response {
	r := say(outcome, title)
	for _, c := range chat.Commands() {
		r.add(h.typed(strings.TrimSpace(c.Name+" "+c.Args)) + ": " + c.Description)
	}
	r.add("allow-always also takes --for 30m, --session and --scope exact|prefix|program.")
	r.add("Reply to a question to answer it, to a finished turn to continue it, and to a request to deny it with your words.")
	return r
}

func (h handler) whoami() response {
	here := outbox.Target(h.account.Platform, h.place())
	target := fmt.Sprintf("{ channel: %q, accountId: %q, to: %q", here.Channel, here.Account, here.To)
	if here.Thread != "" {
		target += fmt.Sprintf(", threadId: %q", here.Thread)
	}
	return response{outcome: chat.Done, blocks: []chat.Block{
		{Text: "Your id, for a list of approvers:"}, {Text: string(h.From.ID), Code: true},
		{Text: "For commands.ownerAllowFrom and people:"}, {Text: string(here.Channel) + ":" + string(h.From.ID), Code: true},
		{Text: "This chat, as a target:"}, {Text: target + " }", Code: true},
	}}
}

func (h handler) freeze(ctx context.Context, frozen bool, reason string) (response, error) {
	text := "The freeze is lifted."
	if frozen {
		text = "Frozen. Nothing is allowed until an owner sends " + h.typed("unfreeze") + "."
	}
	return say(chat.Done, text), h.router.FreezeInChat(ctx, h.chatter(), frozen, reason)
}

func (h handler) report(ctx context.Context, name string) (response, error) {
	if !route.IsOwner(h.cfg, h.account.Account, h.From) {
		return say(chat.Refused, "You are not allowed to do that: "+h.typed(name)+" is for owners."), nil
	}
	return say(chat.Done, "The owner is being asked in private."), h.router.AskReport(ctx, store.Report{Name: name, From: h.place()}, h.actor())
}
