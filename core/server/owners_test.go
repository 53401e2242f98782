package server

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

// tenant is one owner in a world where every owner uses the same agent, session key, folder and commands.
type tenant struct {
	name              approval.Person
	requester, answer auth.Caller
	updates           <-chan core.Update
	// asking and answering hold the same two tokens on the wire.
	asking, answering *remote
	// The ids of what is theirs.
	requests, questions, sessions, grants []string
	// granted and denied hold the commands that they have had allowed always, and just denied.
	granted, denied map[string]bool
}

// mark is text that only this owner's requests and questions hold.
func (p *tenant) mark() string { return "private-to-" + string(p.name) }

func (p *tenant) caller() wire.Caller {
	return wire.Caller{Agent: "claude", Session: "s", Context: approval.Context{Intent: p.mark(), Task: p.mark(), Title: p.mark()}}
}

// tenancy plays owners against each other.
type tenancy struct {
	*world
	random *rand.Rand
	// named means that each owner answers their own. Otherwise approvers see everything, and only requesters are kept apart.
	named bool
}

func (w tenancy) pick(ids []string) string {
	if len(ids) == 0 {
		return "nothing"
	}
	return ids[w.random.IntN(len(ids))]
}

// work has an owner do one thing of their own, and checks that its outcome follows from their own past alone.
func (w tenancy) work(p *tenant) {
	ctx := w.t.Context()
	if w.random.IntN(4) == 0 {
		inquiry := approval.Inquiry{Kind: approval.KindQuestion, Text: p.mark(), Options: []approval.Option{{Label: "yes"}, {Label: "no"}}}
		q, err := w.Router.Inquire(ctx, p.requester, wire.Question{Caller: p.caller(), Inquiry: inquiry}, "")
		w.must(err)
		p.questions, p.sessions = append(p.questions, string(q.ID)), append(p.sessions, string(q.Session))
		return
	}
	command := fmt.Sprint("touch file", w.random.IntN(5))
	exec := w.exec(command)
	exec.Caller = p.caller()
	ruling, err := w.Router.Exec(ctx, p.requester, exec, "")
	w.must(err)
	if allowed := ruling.Outcome == exchange.Allow; allowed != p.granted[command] {
		w.t.Fatalf("%s got %s for %q, and has grants for %v", p.name, ruling.Outcome, command, p.granted)
	}
	r := ruling.Approval
	if r == nil {
		return
	}
	p.requests = append(p.requests, string(r.ID))
	if repeated := r.Cause == approval.Repeated; repeated != p.denied[command] {
		w.t.Fatalf("%s's %q is %s (%s), and they have denied %v", p.name, command, r.Status, r.Cause, p.denied)
	}
	if r.Status != approval.Pending {
		return
	}
	switch w.random.IntN(4) {
	case 0:
		w.must(w.decide(p.answer, r, approval.AllowAlways))
		p.granted[command] = true
		for _, grant := range w.Router.Grants(p.requester) {
			p.grants = append(p.grants, string(grant.ID))
		}
	case 1:
		w.must(w.decide(p.answer, r, approval.Deny))
		p.denied[command] = true
	}
}

// stateOf is all that an admin can see of an owner.
func (w tenancy) stateOf(p *tenant) string {
	ctx, viewer := w.t.Context(), core.ViewerOf(admin)
	state := []any{w.Router.Grants(p.requester)}
	for _, id := range p.requests {
		r, err := w.Router.Get(ctx, admin, approval.ID(id))
		w.must(err)
		state = append(state, r.Status, r.Votes, r.RedeemedAt, r.Result)
	}
	for _, id := range p.questions {
		q, err := w.Router.Question(ctx, viewer, approval.QuestionID(id), 0)
		w.must(err)
		detail, err := w.Router.Session(ctx, viewer, q.Session, 1)
		w.must(err)
		state = append(state, q.Status, q.Reply, detail.Session.Stopped, detail.Session.State)
	}
	return asJSON(state)
}

func asJSON(values ...any) string {
	data, _ := json.Marshal(values) // an error among them becomes {}
	return string(data)
}

// pry has a token try every call on what belongs to another, and returns all that it was shown.
func (w tenancy) pry(caller auth.Caller, other *tenant) string {
	r, ctx, viewer := w.Router, w.t.Context(), core.ViewerOf(caller)
	request, question := approval.ID(w.pick(other.requests)), approval.QuestionID(w.pick(other.questions))
	session, grant := approval.SessionID(w.pick(other.sessions)), approval.GrantID(w.pick(other.grants))
	return strings.Join([]string{
		asJSON(r.List(ctx, caller, wire.Query{})),
		asJSON(r.List(ctx, caller, wire.Query{Search: "touch", Session: session})),
		asJSON(r.Unasked(ctx, caller, wire.Query{})),
		asJSON(r.Wait(ctx, caller, request[:5], time.Millisecond, core.Ended)),
		asJSON(r.Decide(ctx, caller, request, wire.Answer{Decision: approval.AllowAlways})),
		asJSON(r.Decide(ctx, caller, request, wire.Answer{Decision: approval.Deny})),
		asJSON(r.Cancel(ctx, caller, request, wire.Cancel{})),
		asJSON(r.Redeem(ctx, caller, request, wire.Redeem{}, "")),
		asJSON(r.Report(ctx, caller, request, wire.Progress{})),
		asJSON(r.FollowUps(ctx, caller, wire.FollowUpQuery{Agent: "claude", Session: "s"})),
		asJSON(r.Grants(caller)),
		asJSON(r.RevokeGrant(ctx, caller, grant)),
		asJSON(r.Sessions(ctx, viewer, wire.Paging{}, time.Time{})),
		asJSON(r.Session(ctx, viewer, session, 10)),
		asJSON(r.SetStopped(ctx, viewer, session, true)),
		asJSON(r.Questions(ctx, viewer, wire.QuestionQuery{})),
		asJSON(r.Question(ctx, viewer, question, 0)),
		asJSON(r.Reply(ctx, viewer, question, wire.Reply{Choices: []int{0}})),
		asJSON(r.CancelQuestion(ctx, caller, question, wire.Cancel{})),
		asJSON(r.Collect(ctx, caller, question, "")),
	}, "\n")
}

// pryInChat has an owner type one command about what belongs to another, and press a button of theirs.
func (w tenancy) pryInChat(p, other *tenant) {
	user := approval.UserID(p.name)
	w.say("strict", user, "", "%s", w.pick([]string{
		"/pending", "/status", "/history", "/grants", "/approve " + w.pick(other.requests) + " allow-always", "/deny " + w.pick(other.requests),
		"/answer " + w.pick(other.questions) + " 1", "/stop " + w.pick(other.sessions), "/revoke " + w.pick(other.grants),
	}))
	for _, card := range w.chat(string(other.name)) {
		if len(card.Actions) > 0 {
			w.hides(w.press(user, card, card.Actions[0].Label), other, false)
			return
		}
	}
}

// hides fails if text shows anything of an owner's. A chat may repeat an id that was typed into it.
func (w tenancy) hides(text string, other *tenant, ids bool) {
	w.t.Helper()
	secrets := []string{other.mark(), `"owner":"` + string(other.name)}
	if ids {
		for _, own := range [][]string{other.requests, other.questions, other.sessions, other.grants} {
			for _, id := range own {
				secrets = append(secrets, `"`+id+`"`)
			}
		}
	}
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			w.t.Fatalf("%s of %s shows in:\n%s", secret, other.name, text)
		}
	}
}

func (w tenancy) step(p, other *tenant) {
	synctest.Wait()
	before := w.stateOf(other)
	w.work(p)
	w.hides(w.pry(p.requester, other), other, true)
	w.hides(w.pry(auth.Local, other), other, true)
	w.hides(w.pryRemotely(p.asking, other), other, true)
	if w.named {
		w.hides(w.pry(p.answer, other), other, true)
		w.hides(w.pryRemotely(p.answering, other), other, true)
		w.pryInChat(p, other)
		for len(p.updates) > 0 {
			w.hides(asJSON(<-p.updates), other, true)
		}
	}
	if after := w.stateOf(other); after != before {
		w.t.Fatalf("%s changed what is %s's from\n%s\nto\n%s", p.name, other.name, before, after)
	}
}

func (w tenancy) play() {
	var owners []*tenant
	network := w.serveOverPipes()
	for _, name := range []approval.Person{"ana", "bo"} {
		p := &tenant{name: name, granted: map[string]bool{}, denied: map[string]bool{}}
		p.asking = w.connect(network, auth.Token{Scope: auth.Request, Person: name, Agent: "claude"})
		p.answering = w.connect(network, auth.Token{Scope: auth.Approve, Person: name})
		p.requester, p.answer = p.asking.caller, p.answering.caller
		var err error
		p.updates, err = w.Router.Watch(w.t.Context(), p.answer)
		w.must(err)
		owners = append(owners, p)
	}
	for range 40 {
		i := w.random.IntN(2)
		w.step(owners[i], owners[1-i])
	}
	for i, p := range owners {
		// Each surface does show an owner their own, so its silence about the other's means something.
		w.holds(w.pryRemotely(p.asking, owners[1-i]), p.mark())
	}
	if !w.named {
		return
	}
	before := w.stateOf(owners[1])
	w.say("strict", "ana", "", "/deny all")
	w.pass(time.Minute)
	if w.stateOf(owners[1]) != before {
		w.t.Error("ana's /deny all reached bo")
	}
	for i, p := range owners {
		var seen strings.Builder
		for _, message := range w.chat(string(p.name)) {
			seen.WriteString(message.Text())
		}
		w.holds(seen.String(), p.mark())
		w.holds(p.answering.send(http.MethodGet, "/console/v1/approvals", ""), p.mark())
		w.holds(p.answering.stream.String(), p.mark())
		w.holds(p.answering.frames.String(), "exec.approval.requested", p.requests[0])
		w.hides(seen.String(), owners[1-i], false)
	}
}

func TestNoSurfaceLetsOneOwnerSeeAnswerOrBenefitFromAnother(t *testing.T) {
	for seed := range uint64(6) {
		named, routing := seed%3 > 0, ""
		if named {
			routing = `defaultApprovers: ["requester"]`
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, approvers(`"ana", "bo"`)+`approvals: {repeatDenialFor: "1h", `+routing+`}`, func(_ *testing.T, w *world) {
				tenancy{w, rand.New(rand.NewPCG(seed, 0)), named}.play()
			})
		})
	}
}
