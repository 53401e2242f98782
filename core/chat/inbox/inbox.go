// Package inbox acts on what people do in chats: presses, reactions, replies and commands.
//
// It parses and words; whether the sender may see or do something is always asked of the
// router. An event is confirmed to the platform only once its effect is stored, and a
// repeat of one changes nothing. Only a button, a reaction or /approve can allow a request:
// words deny it. A reply reaches only the message that it names, or the one card of its thread
// that it can have been written for. A group is shown nothing that it has not been sent,
// and a person's own account says nothing to anyone whom the config does not list.
package inbox

import (
	"context"
	"errors"
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
	"approvalbot/core/fault"
)

// recentEvents is how many events are kept to spot repeats. An older repeat of an answer is only late.
const recentEvents = 16384

// Inbox takes the events of every account.
type Inbox struct {
	router *core.Router
	outbox *outbox.Outbox
	log    *slog.Logger
	seen   *lru.Cache[eventKey, struct{}]
	// strangers paces responses to people whom the config does not list, who must not use up a chat's allowance.
	strangers *rate.Limiter
}

type eventKey struct {
	account chat.Account
	id      string
}

// New returns an Inbox.
func New(router *core.Router, out *outbox.Outbox, log *slog.Logger) (*Inbox, error) {
	seen, err := lru.New[eventKey, struct{}](recentEvents)
	return &Inbox{router: router, outbox: out, log: log, seen: seen, strangers: rate.NewLimiter(rate.Every(10*time.Second), 15)}, err
}

// handler handles one event under one config.
type handler struct {
	*Inbox
	chat.Event
	cfg     *config.Config
	account *config.Account
	// traits are the platform's, as they hold in the event's chat.
	traits chat.Traits
}

// response is what to tell the sender. With no blocks it is nothing.
type response struct {
	outcome chat.Outcome
	blocks  []chat.Block
	// private means that a group must not be shown it.
	private bool
}

func say(outcome chat.Outcome, text string) response {
	return response{outcome: outcome, blocks: []chat.Block{{Text: text}}}
}

// Sink returns where one account's events go.
func (in *Inbox) Sink(account chat.Account) chat.Sink {
	return func(ctx context.Context, event chat.Event) (_ chat.Reply, err error) {
		defer chat.Recover(&err)
		cfg, key := in.router.Config(), eventKey{account, event.ID}
		h := handler{Inbox: in, Event: event, cfg: cfg, account: cfg.Account(account.Channel, account.ID)}
		if h.account == nil || h.account.Account != account || event.From.ID == "" || (event.ID != "" && in.seen.Contains(key)) {
			in.log.Info("dropped a repeated or malformed event", "account", account.String(), "event", event.ID)
			return chat.Reply{}, nil
		}
		h.traits = h.account.Adapter.Traits().In(event.In)
		if len(event.From.Aliases) > 0 && h.authorized() {
			cfg.Aliases.Learn(account.Channel, event.From.ID, event.From.Aliases[0])
		}
		r, err := h.handle(ctx)
		if err != nil {
			return chat.Reply{}, err
		}
		reply, err := h.send(ctx, r)
		if err == nil {
			in.seen.Add(key, struct{}{})
		}
		return reply, err
	}
}

// handle acts on the event. A refusal by the router becomes the response.
func (h handler) handle(ctx context.Context) (r response, err error) {
	switch input := h.Input.(type) {
	case chat.Press:
		r, err = h.press(ctx, input)
	case chat.Reaction:
		r, err = h.reaction(ctx, input)
	case chat.Text:
		r, err = h.text(ctx, input)
	}
	refusal, refused := errors.AsType[*fault.Error](err)
	if !refused {
		return r, err
	}
	r = say(chat.Invalid, "Nothing changed: "+refusal.Message+".")
	if refusal.Code == fault.Forbidden || refusal.Code == fault.Frozen {
		r.outcome = chat.Refused
	}
	return r, nil
}

// send hands a response to the adapter where that can show it, and otherwise to the outbox.
func (h handler) send(ctx context.Context, r response) (chat.Reply, error) {
	const sentInPrivate = "The answer is in your private chat with the bot."
	reply := chat.Reply{Outcome: r.outcome}
	// The event may have been an invitation's code, which lists its sender.
	h.cfg = h.router.Config()
	if len(r.blocks) == 0 || h.traits.Personal && !h.listed() {
		return reply, nil
	}
	if !h.Inline && !h.listed() && !h.strangers.Allow() {
		return reply, nil
	}
	messages := card.Fit(r.blocks, h.traits)
	// An inline reply is for the sender alone, but it is only one message.
	if r.private && !h.alone() || h.Inline && len(messages) > 1 {
		if err := h.router.Say(ctx, chat.Place{Account: h.account.Account, Address: chat.Address{User: h.From.ID}}, r.blocks); err != nil {
			return reply, err
		}
		r = say(r.outcome, sentInPrivate)
		messages = card.Fit(r.blocks, h.traits)
	}
	if h.Inline {
		reply.Message = messages[0]
		return reply, nil
	}
	return reply, h.router.Say(ctx, h.place(), r.blocks)
}

// alone reports whether only the sender sees the response.
func (h handler) alone() bool { return h.Inline || h.In.Direct() }

func (h handler) place() chat.Place { return chat.Place{Account: h.account.Account, Address: h.In} }

func (h handler) chatter() core.Chatter {
	return core.Chatter{Account: h.account.Account, Event: h.Event}
}

func (h handler) viewer() core.Viewer { return h.router.ViewerIn(h.chatter()) }

func (h handler) actor() approval.Actor { return route.Actor(h.cfg, h.account.Account, h.From) }

func (h handler) authorized() bool { return route.Authorized(h.cfg, h.account.Account, h.From) }

// listed reports whether the config knows the sender at all.
func (h handler) listed() bool { return h.authorized() || h.actor().Person != "" }

// typed is a command line in the form that works in this chat.
func (h handler) typed(line string) string { return h.traits.Command(line) }
