//go:build linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

const (
	// patience bounds the life of a request. Only a failing run spends it.
	patience = 3 * time.Minute
	// tapPatience is how long a person waits to hear what a tap did.
	tapPatience = 3 * time.Second
	// runEvery makes one request in so many come from a real bot run.
	runEvery = 16
	// questionEvery makes one in so many a question.
	questionEvery = 8

	// The exit statuses of bot run.
	exitUnreachable, exitUnanswered, exitDenied = 69, 75, 77
)

// role is how a request is made.
type role int

const (
	byAPI role = iota
	byRun
	asQuestion
	flooding
)

// request is one request or question, and everybody who has to do with it.
type request struct {
	*world
	ctx context.Context
	// rand is for live's own goroutine.
	rand *rand.Rand
	// tag is in the command, and so on every card.
	tag     string
	account account
	chat    chat.Address
	role    role

	id approval.ID
	// run is the bot run that asked, if one did.
	run *bottest.Process

	card        adaptertest.Message
	posted      chan struct{}
	firstPosted sync.Once

	mu         sync.Mutex
	history    []porcupine.Operation
	violations []violation
}

func (w *world) newRequest(n int) *request {
	r := &request{
		world: w, rand: rand.New(rand.NewPCG(w.seed, uint64(n)+1)), tag: fmt.Sprintf("soak%07d", n),
		posted: make(chan struct{}),
	}
	switch {
	case n%runEvery == runEvery-1:
		r.role = byRun
	case n%questionEvery == 0:
		r.role = asQuestion
	}
	r.account = w.accounts[r.rand.IntN(len(w.accounts))]
	r.chat = r.account.Group(r.rand.IntN(groups))
	if r.role == byRun {
		r.chat = chat.Address{User: r.account.User(r.rand.IntN(approvers))}
	}
	w.requests.Store(r.tag, r)
	return r
}

func (r *request) noteCard(card adaptertest.Message) {
	r.firstPosted.Do(func() {
		r.card = card
		close(r.posted)
	})
}

// live asks, has several people answer at about the same time, and acts on the outcome.
func (r *request) live() {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	r.ctx = ctx
	r.upset()
	switch r.role {
	case byRun:
		r.spawn()
	case asQuestion:
		r.inquire()
	default:
		r.create()
	}
	if r.id == "" {
		return
	}
	var requester, people sync.WaitGroup
	ended := make(chan struct{})
	requester.Go(func() { r.await(ended) })
	// Most answers follow the card. The rest race its sending.
	if r.rand.IntN(5) > 0 {
		select {
		case <-r.posted:
		case <-ended:
		case <-ctx.Done():
			r.violate(cardsTrue, "no card arrived")
		}
	}
	decisions := []approval.Decision{approval.AllowOnce, approval.Deny}
	for i, first := 0, r.rand.IntN(approvers); i < 3; i++ {
		decision, how, delay := decisions[(first+i)%2], r.rand.IntN(20), time.Duration(r.rand.IntN(15))*time.Millisecond
		user := r.account.User((first + i) % approvers)
		people.Go(func() {
			r.pause(delay)
			switch {
			case how == 0:
				r.change("cancel", wire.Cancel{}, verdict{status: approval.Cancelled})
			case how < 14 && closed(r.posted):
				r.tap(r.card, user, decision, how < 3)
			default:
				r.decide(decision, fmt.Sprint("operator ", i))
			}
		})
	}
	people.Wait()
	// Every one of those may have been lost.
	last := decisions[r.rand.IntN(2)]
	r.insist("the last answer", func() bool { return r.decide(last, "last operator") })
	requester.Wait()

	if r.sabotage != nil {
		r.sabotage(r)
	}
	r.decide(decisions[r.rand.IntN(2)], "latecomer")
	if r.role != byRun {
		r.redeem("latecomer")
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// insist repeats a call until it is answered.
func (r *request) insist(what string, answered func() bool) {
	for !answered() {
		if chat.Pause(r.ctx, 100*time.Millisecond+rand.N(300*time.Millisecond)) != nil {
			r.violate(progress, "%s never went through", what)
			return
		}
	}
}

func (r *request) origin() *approval.Origin {
	return &approval.Origin{Channel: r.account.platform.Name, Account: r.account.id, To: approval.Word(r.account.platform.To(r.chat))}
}

func (r *request) create() {
	ask := wire.Ask{Subject: approval.Subject{Kind: approval.Exec, Command: "deploy " + r.tag, Origin: r.origin()}}
	if r.role == flooding {
		ask.Agent = floodAgent
	} else if r.rand.IntN(10) == 0 {
		ask.TimeoutMs = 1 + r.rand.Int64N(200)
	}
	r.insist("the request", func() bool {
		var record approval.Record
		err := call(r.ctx, r.anyGateway(), "POST /v1/approvals", r.tag, ask, &record)
		r.id = record.ID
		if err == nil && ask.TimeoutMs > 0 {
			r.record(int64(record.ExpiresAt.Sub(r.began)), input{end: verdict{status: approval.Expired}}, output{})
		}
		return r.answered(err)
	})
}

var askedPattern = regexp.MustCompile(`; id (\w+),`)

// spawn starts a bot run whose command leaves a new file each time that it runs.
func (r *request) spawn() {
	origin := r.origin()
	r.insist("bot run", func() bool {
		if r.run == nil {
			r.run = r.anyGateway().Bot("run", "--channel", string(origin.Channel), "--account", string(origin.Account),
				"--to", string(origin.To), "--", "mktemp", filepath.Join(r.ran, r.tag+".XXXXXX"))
		}
		exited := closed(r.run.Done())
		if match := askedPattern.FindStringSubmatch(r.run.Stderr.String()); match != nil {
			r.id = approval.ID(match[1])
		} else if !exited {
			return false
		} else if result := r.run.Wait(); result.Status == exitUnreachable {
			r.tally.add("bot run: started again, having found the gateway down", 1)
			r.run = nil
			return false
		} else {
			r.violate(progress, "bot run did not ask: %+v", result)
		}
		return true
	})
}

// await is the requester. Through the API it is two processes that race to redeem.
func (r *request) await(ended chan<- struct{}) {
	var told verdict
	for {
		r.insist("the wait", func() (ok bool) {
			told, ok = r.read(r.anyGateway(), "3s")
			return ok
		})
		if told.status != approval.Pending || r.ctx.Err() != nil {
			break
		}
	}
	close(ended)
	if r.role == byRun {
		select {
		case <-r.run.Done():
		case <-r.ctx.Done():
			r.violate(progress, "bot run never ended: %s", &r.run.Stderr)
		}
		return
	}
	if told.status == approval.Allowed {
		var rivals sync.WaitGroup
		for _, claim := range []string{"first", "second"} {
			rivals.Go(func() { r.insist("the redemption", func() bool { return r.redeem(claim) }) })
		}
		rivals.Wait()
	}
}

// answered reports whether the gateway said anything, and objects if it was a refusal.
func (r *request) answered(err error) bool {
	switch {
	case errors.Is(err, errNoAnswer):
		r.tally.add("api: calls with no answer", 1)
		return false
	case refused(err, fault.NotFound):
		r.violate(nothingLost, "the gateway does not know %s", r.id)
	case err != nil:
		r.violate(progress, "refused: %v", err)
	}
	return true
}

func (r *request) path() string {
	if r.role == asQuestion {
		return "/v1/questions/" + string(r.id)
	}
	return "/v1/approvals/" + string(r.id)
}

func (r *request) read(g *bottest.Gateway, wait string) (told verdict, answered bool) {
	began, route := r.now(), "GET "+r.path()+"?wait="+wait
	var record approval.Record
	var question approval.Question
	var err error
	if r.role == asQuestion {
		err = call(r.ctx, g, route, "", nil, &question)
		told = verdictOfQuestion(&question)
	} else {
		err = call(r.ctx, g, route, "", nil, &record)
		told = verdictOf(&record)
	}
	if err == nil {
		r.record(began, input{}, output{answered: true, told: told})
	}
	return told, r.answered(err)
}

func (r *request) decide(decision approval.Decision, who string) bool {
	end := verdict{r.statusAfter(decision), who}
	if r.role == asQuestion {
		return r.change("reply", wire.Reply{Text: who}, end)
	}
	return r.change("decision", wire.Answer{Decision: decision, Reason: who}, end)
}

func (r *request) change(action string, body any, end verdict) bool {
	var outcome struct {
		wire.Outcome
		Question *approval.Question
	}
	var out output
	began := r.now()
	err := call(r.ctx, r.anyGateway(), "POST "+r.path()+"/"+action, "", body, &outcome)
	switch {
	case err != nil:
	case r.role == asQuestion:
		out = output{answered: true, told: verdictOfQuestion(outcome.Question), applied: &outcome.Applied}
	default:
		out = output{answered: true, told: verdictOf(outcome.Approval), applied: &outcome.Applied}
	}
	r.record(began, input{end: end}, out)
	return r.answered(err)
}

func (r *request) redeem(claim string) bool {
	var outcome wire.Outcome
	began := r.now()
	err := call(r.ctx, r.anyGateway(), "POST /v1/approvals/"+string(r.id)+"/redeem", claim, wire.Redeem{}, &outcome)
	out := output{answered: err == nil, mayRun: err == nil}
	if refused(err, fault.Conflict) || (r.role == asQuestion && refused(err, fault.NotFound)) {
		out.answered, err = true, nil
	}
	r.record(began, input{claim: claim}, out)
	return r.answered(err)
}

// tap presses a button, and records what the bot said of how the request stands.
func (r *request) tap(card adaptertest.Message, user approval.UserID, decision approval.Decision, twice bool) {
	if r.chat.Direct() {
		user = r.chat.User
	}
	if _, webhook := r.account.Fake.(adaptertest.WebhookFake); webhook {
		r.account.SetGateway(r.anyGateway().URL)
	}
	in, began := input{end: verdict{r.statusAfter(decision), string(user)}}, r.now()
	receipt := r.account.Press(user, card, decision.Label())
	ctx, cancel := context.WithTimeout(r.ctx, tapPatience)
	defer cancel()
	text, _ := receipt.WaitAnswer(ctx) // silence is one of the outcomes
	out := output{told: verdict{status: statusIn(text)}}
	// Slack's private answers name no tap, so the fake can pair one with another tap of the same person.
	out.answered = out.told.status != "" && strings.Contains(text, string(r.id))
	switch {
	case out.answered:
		r.tally.add("chat: taps answered", 1)
		// A tap that was applied just before a crash can come again, and is then told that it is late.
		if !strings.Contains(text, "Already decided") && !r.chat.Direct() {
			out.applied = new(true)
		}
	case r.role == asQuestion:
		// The answer to such a tap names no question, so the model takes the tap as one that may have counted.
		r.tally.add("chat: taps on a question", 1)
	default:
		r.tally.add("chat: taps with no answer", 1)
	}
	r.record(began, in, out)
	if twice {
		r.tally.add("platform: events repeated", 1)
		r.account.Repeat(receipt)
	}
}
