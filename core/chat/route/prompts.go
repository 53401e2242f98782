// Package route works out, from the config and a request alone, who is prompted
// and who may answer. It sends nothing and stores nothing.
package route

import (
	"fmt"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config"
)

// Plan is where a request's prompts go.
type Plan struct {
	Prompts []Prompt `json:"prompts"`
	// Notes say which routes were passed over, and why.
	Notes []Note `json:"notes"`
}

// Prompt is one message owed. No chat has two. One whose Style is
// approval.Fallback is due only when every card has failed.
type Prompt struct {
	Place chat.Place     `json:"place"`
	Style approval.Style `json:"style"`
	// NotBefore holds back an escalation.
	NotBefore time.Time `json:"notBefore,omitzero"`
	Why       string    `json:"why"`
	// Alternates take it, in order, if Place fails for good.
	Alternates []chat.Place `json:"-"`
}

// Note explains a route that takes no part.
type Note struct {
	Route string `json:"route"`
	Why   string `json:"why"`
}

func (n Note) String() string { return n.Route + ": " + n.Why }

type planner struct {
	Plan
	cfg *config.Config
	rec *approval.Record
	// origin is the request's own chat, and home its account or nil.
	origin chat.Place
	home   *config.Account
	// homeIsNative means that home's native client posts a card somewhere.
	homeIsNative bool
	prompted     map[chat.Place]int
}

// Prompts plans a request's prompts. running tells whether an account is
// connected; one that is not is still a route.
func Prompts(cfg *config.Config, rec *approval.Record, running func(chat.Account) bool) Plan {
	p := planner{cfg: cfg, rec: rec, prompted: map[chat.Place]int{}}
	if len(rec.Devices) > 0 {
		p.note("chats", "the request is aimed at paired devices")
		return p.Plan
	}
	if rec.Terms.Named() {
		p.note("each channel's approvers, forwarding and the origin", "the request has named approvers, who alone are asked")
		p.askByName(rec.Terms.Approvers(), time.Time{}, "a named approver")
		p.escalate()
		return p.Plan
	}
	if rec.Origin != nil {
		var err error
		p.home, p.origin, err = resolve(cfg, *rec.Origin)
		if err != nil {
			p.note("origin", err.Error())
		}
	}
	for i := range cfg.Accounts {
		p.native(&cfg.Accounts[i])
	}
	p.forward()
	p.sameChat(running)
	p.escalate()
	p.outliveThreads()
	return p.Plan
}

func (p *planner) note(route, why string) { p.Notes = append(p.Notes, Note{Route: route, Why: why}) }

// chatKey is equal for places that one reader sees as one chat. A group's topics are separate chats.
func chatKey(place chat.Place) chat.Place {
	if place.Address.Direct() {
		place.Address.Thread = ""
	}
	return place
}

// add keeps the first prompt for each chat. Routes are tried cards first.
func (p *planner) add(prompt Prompt) {
	key := chatKey(prompt.Place)
	_, taken := p.prompted[key]
	if taken || key.Address.Direct() && isRemoved(p.cfg, key.Account, chat.Sender{ID: key.Address.User}) {
		return
	}
	if p.home != nil && key == chatKey(p.origin) && prompt.Place.Address.Thread == "" {
		prompt.Place = p.origin
	}
	p.prompted[key] = len(p.Prompts)
	p.Prompts = append(p.Prompts, prompt)
}

// interactive is the best style that an account has.
func interactive(a *config.Account) approval.Style {
	if traits := a.Adapter.Traits(); traits.Buttons || len(traits.Reactions) > 0 {
		return approval.Card
	}
	return approval.Plain
}

// styleAt gives a chat buttons or reactions only if somebody there can use them.
func (p *planner) styleAt(a *config.Account, to chat.Address) approval.Style {
	approvers := a.Adapter.Access().For(p.rec.Kind).Approvers
	if len(approvers) == 0 || to.Direct() && !slices.Contains(approvers, to.User) {
		return approval.Plain
	}
	return interactive(a)
}

func (p *planner) native(a *config.Account) {
	client, own := a.Adapter.Access().For(p.rec.Kind), a == p.home
	why := filteredOut(client.Filter, &p.rec.Subject)
	switch {
	case len(client.Approvers) == 0:
		why = "it has no " + string(p.rec.Kind) + " approvers"
	case client.Native == "":
		why = "it has no native client on, so only forwarding and its own chats reach it"
	case !own && (client.OwnOriginOnly || client.Native == chat.ToOrigin):
		why = "it only takes requests that come from its own chats"
	}
	if why != "" {
		p.note(a.String(), why)
		return
	}
	p.homeIsNative = p.homeIsNative || own
	if own && client.Native != chat.ToDMs {
		p.add(Prompt{Place: p.origin, Style: p.styleAt(a, p.origin.Address), Why: "the native client posts in the request's own chat"})
	}
	if client.Native != chat.ToOrigin {
		style := interactive(a)
		p.Prompts = slices.Grow(p.Prompts, len(client.Approvers))
		for _, user := range client.Approvers {
			p.add(Prompt{Place: directChat(a, user), Style: style, Why: "the native client asks each approver"})
		}
	}
}

func (p *planner) forward() {
	family, name := p.cfg.Approvals.Forwarding(p.rec.Kind), "approvals."+string(p.rec.Kind)
	if !family.Enabled {
		p.note(name, "forwarding is not enabled")
		return
	}
	if why := filteredOut(family.Filter, &p.rec.Subject); why != "" {
		p.note(name, why)
		return
	}
	switch {
	case family.Mode == config.ToTargets:
	case p.home == nil:
		p.note(name, "the request has no chat of its own to forward to")
	default:
		p.add(Prompt{Place: p.origin, Style: p.styleAt(p.home, p.origin.Address), Why: name + " forwards to the request's own chat"})
	}
	if family.Mode != config.ToTargets && family.Mode != config.ToBoth {
		return
	}
	why := "a target of " + name
	for i, target := range family.Targets {
		if a, place, err := resolve(p.cfg, target); err != nil {
			p.note(fmt.Sprintf("%s.targets[%d]", name, i), err.Error())
		} else {
			p.add(Prompt{Place: place, Style: p.styleAt(a, place.Address), Why: why})
		}
	}
}

// sameChat serves an origin that nothing else posts in.
func (p *planner) sameChat(running func(chat.Account) bool) {
	if p.home == nil {
		return
	}
	sharedRoom := !p.origin.Address.Direct() && slices.ContainsFunc(p.Prompts, func(other Prompt) bool {
		return other.Style == approval.Card && other.Place.Address == p.origin.Address && other.Place.Account.Channel == p.home.Channel
	})
	prompt := Prompt{Place: p.origin, Style: approval.Plain, Why: "the request's own chat, which no native client serves"}
	switch {
	case sharedRoom || p.homeIsNative && running(p.home.Account):
		prompt.Style, prompt.Why = approval.Fallback, "the request's own chat, if no card arrives"
	case p.homeIsNative:
		prompt.Why = "the request's own chat, while its native client is not running"
	}
	p.add(prompt)
}

// outliveThreads gives the approvers' direct chats as alternates to a card in a thread
// that is a chat of its own, as on Discord. Such a thread may be private, so the
// outbox cannot fall back on the channel around it as it does elsewhere.
func (p *planner) outliveThreads() {
	targets := p.cfg.Approvals.Forwarding(p.rec.Kind).Targets
	if p.rec.Origin != nil {
		targets = append(slices.Clip(targets), *p.rec.Origin)
	}
	for _, target := range targets {
		if target.Thread == "" {
			continue
		}
		a, place, err := resolve(p.cfg, target)
		i, prompted := p.prompted[place]
		if err != nil || !prompted || place.Address.Thread != "" || place.Address.Direct() || p.Prompts[i].Style != approval.Card {
			continue
		}
		var alternates []chat.Place
		for _, user := range a.Adapter.Access().For(p.rec.Kind).Approvers {
			dm := directChat(a, user)
			if _, has := p.prompted[dm]; !has && !isRemoved(p.cfg, a.Account, chat.Sender{ID: user}) {
				alternates = append(alternates, dm)
			}
		}
		p.Prompts[i].Alternates = alternates
	}
}

func (p *planner) escalate() {
	if t := p.rec.Terms; t != nil {
		p.askByName(t.Backups, t.EscalateAt, "a backup under the rule "+t.Rule)
	}
}

// askByName sends a card to each chat identity of some people.
func (p *planner) askByName(people []approval.Person, notBefore time.Time, role string) {
	for _, person := range people {
		if len(p.cfg.IdentitiesOf(person)) == 0 {
			p.note(string(person), "they have no chat identity yet; `bot invite` links one")
		}
	}
	for _, who := range p.cfg.IdentitiesOf(people...) {
		a, person := accountFor(p.cfg, who), string(p.cfg.People[who])
		if a == nil {
			p.note(person+" as "+who.String(), "that channel has no account")
			continue
		}
		prompt := Prompt{Place: directChat(a, usualID(p.cfg, a, who.User)), Style: interactive(a), NotBefore: notBefore, Why: person + " is " + role}
		// A fallback may never be sent, so it must not stand in for their card.
		if i, taken := p.prompted[prompt.Place]; taken && p.Prompts[i].Style == approval.Fallback {
			p.Prompts[i] = prompt
		}
		p.add(prompt)
	}
}

// WithoutOrigin plans the default agent's request that comes from no chat, as a script's does.
func WithoutOrigin(cfg *config.Config, kind approval.Kind) Plan {
	rec := &approval.Record{Subject: approval.Subject{Kind: kind, Agent: approval.DefaultAgent}}
	rec.Terms = Terms(cfg, nil, rec)
	return Prompts(cfg, rec, func(chat.Account) bool { return true })
}
