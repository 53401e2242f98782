// Package inbox acts on what people do in chats: presses, reactions and commands.
// It translates them into the router's calls, which decide whether they may.
package inbox

import (
	"context"
	"errors"
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"approvalbot/core"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
	"approvalbot/core/fault"
)

// remembered is how many events are kept to spot repeats. An older repeat of an answer is only late.
const remembered = 16384

// Inbox takes the events of every account.
type Inbox struct {
	router *core.Router
	outbox *outbox.Outbox
	log    *slog.Logger
	seen   *lru.Cache[eventKey, struct{}]
	// strangers paces replies to people with no standing, who must not use up a chat's allowance.
	strangers *rate.Limiter
}

type eventKey struct {
	account chat.Account
	id      string
}

// New returns an Inbox.
func New(router *core.Router, out *outbox.Outbox, log *slog.Logger) (*Inbox, error) {
	seen, err := lru.New[eventKey, struct{}](remembered)
	return &Inbox{router: router, outbox: out, log: log, seen: seen, strangers: rate.NewLimiter(rate.Every(10*time.Second), 15)}, err
}

// visit is one event, judged under one config.
type visit struct {
	*Inbox
	chat.Event
	cfg     *config.Config
	account *config.Account
}

// reply is what to tell the sender. With no blocks it is nothing.
type reply struct {
	outcome chat.Outcome
	blocks  []chat.Block
}

func say(outcome chat.Outcome, text string) reply { return reply{outcome, []chat.Block{{Text: text}}} }

// Sink returns where one account's events go.
func (in *Inbox) Sink(account chat.Account) chat.Sink {
	return func(ctx context.Context, event chat.Event) (_ chat.Reply, err error) {
		defer chat.Recover(&err)
		cfg, key := in.router.Config(), eventKey{account, event.ID}
		v := visit{Inbox: in, Event: event, cfg: cfg, account: cfg.Account(account.Channel, account.ID)}
		if v.account == nil || v.account.Account != account || event.From.ID == "" || (event.ID != "" && in.seen.Contains(key)) {
			in.log.Info("dropped a repeated or malformed event", "account", account.String(), "event", event.ID)
			return chat.Reply{}, nil
		}
		if len(event.From.Aliases) > 0 && v.authorized() {
			cfg.Aliases.Learn(account.Channel, event.From.ID, event.From.Aliases[0])
		}
		answer, err := v.respond(ctx)
		if err == nil {
			in.seen.Add(key, struct{}{})
		}
		return answer, err
	}
}

func (v visit) respond(ctx context.Context) (chat.Reply, error) {
	var r reply
	var err error
	switch input := v.Input.(type) {
	case chat.Press:
		r, err = v.press(ctx, input)
	case chat.Reaction:
		r, err = v.reaction(ctx, input)
	case chat.Text:
		r, err = v.text(ctx, input)
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		r, err = say(chat.Invalid, "Nothing changed: "+refusal.Message+"."), nil
		if refusal.Code == fault.Forbidden || refusal.Code == fault.Frozen {
			r.outcome = chat.Refused
		}
	}
	answer := chat.Reply{Outcome: r.outcome}
	switch {
	case err != nil || len(r.blocks) == 0:
	case v.account.Adapter.Traits().Personal && !v.listed():
	case v.Inline:
		answer.Message = card.Fit(r.blocks, v.account.Adapter.Traits())[0]
	case v.authorized() || v.strangers.Allow():
		err = v.router.Say(ctx, v.place(), r.blocks)
	}
	return answer, err
}

func (v visit) place() chat.Place { return chat.Place{Account: v.account.Account, Address: v.In} }

func (v visit) authorized() bool { return route.Authorized(v.cfg, v.account.Account, v.From) }

// listed reports whether the config knows the sender. A person's own account answers nobody else, since it would speak as them.
func (v visit) listed() bool { return v.authorized() || v.router.Actor(v.chatter()).Person != "" }

func (v visit) owner() bool { return route.IsOwner(v.cfg, v.account.Account, v.From) }
