package terminal

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/config"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

var admin = auth.Caller{Token: auth.Token{ID: "admin", Name: "admin", Scope: auth.Admin}, Via: "api"}

// desk is a terminal on a router. Each of its methods returns once the terminal has caught up.
type desk struct {
	*testing.T
	router   *core.Router
	keyboard io.Writer
	screen   bytes.Buffer
}

func (d *desk) settle(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
	synctest.Wait()
}

func newDesk(t *testing.T) *desk {
	d, log := &desk{T: t}, slog.New(slog.DiscardHandler)
	ctx, cancel := context.WithCancel(t.Context())
	s, err := store.OpenSQLite(ctx, t.TempDir(), log)
	d.settle(err)
	cfg, err := config.Parse("config", []byte("{}"), config.Env{})
	d.settle(err)
	d.router = core.New(core.Options{Store: s, Log: log, StateDir: t.TempDir(), Accounts: func() []wire.AccountHealth { return nil }})
	s.Subscribe(d.router.Committed)
	d.settle(d.router.Configure(ctx, cfg))
	var running sync.WaitGroup
	running.Go(func() { d.router.Run(ctx) })
	in, keyboard := io.Pipe()
	d.keyboard = keyboard
	t.Cleanup(func() {
		cancel()
		keyboard.Close()
		running.Wait()
		d.settle(s.Close())
	})
	d.settle(Attach(ctx, d.router, "operator", in, &d.screen))
	return d
}

func (d *desk) ask(title string) approval.ID {
	record, err := d.router.Create(d.Context(), admin, core.Direct{Ask: wire.Ask{Subject: approval.Subject{Kind: approval.Plugin, Title: title}}})
	d.settle(err)
	return record.ID
}

func (d *desk) denyElsewhere(id approval.ID) {
	_, err := d.router.Decide(d.Context(), admin, id, wire.Answer{Decision: approval.Deny})
	d.settle(err)
}

func (d *desk) sayYes(id approval.ID, want approval.Status) {
	d.Helper()
	_, err := fmt.Fprintln(d.keyboard, "y")
	d.settle(err)
	record, err := d.router.Get(d.Context(), admin, id)
	d.settle(err)
	if record.Status != want {
		d.Fatalf("%s is %s, want %s:\n%s", record.Title, record.Status, want, &d.screen)
	}
}

func TestAnAnswerTypedAsTheRequestChangesDecidesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t)
		first, second := d.ask("First"), d.ask("Second")
		d.denyElsewhere(first)
		time.Sleep(rereadWindow - time.Millisecond)
		d.sayYes(second, approval.Pending)
		if !strings.Contains(d.screen.String(), "changed as you typed") {
			t.Errorf("the screen does not say why:\n%s", &d.screen)
		}
		d.sayYes(second, approval.Allowed)
	})
}

func TestAnAnswerCountsOnceTheRequestHasStoodStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t)
		first, second, third := d.ask("First"), d.ask("Second"), d.ask("Third")
		d.denyElsewhere(first)
		time.Sleep(rereadWindow)
		d.denyElsewhere(third) // it is not on the screen
		d.sayYes(second, approval.Allowed)
	})
}

func TestTheTerminalTakesQuestionsInTurnWithRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t)
		inquiry := approval.Inquiry{Text: "Which database?", Options: []approval.Option{{Label: "Postgres"}, {Label: "SQLite"}}}
		q, err := d.router.Inquire(d.Context(), admin, wire.Question{Inquiry: inquiry}, "")
		d.settle(err)
		request := d.ask("Deploy")
		for _, line := range []string{"3", "2"} {
			_, err = fmt.Fprintln(d.keyboard, line)
			d.settle(err)
		}
		q, err = d.router.Question(d.Context(), core.ViewerOf(admin), q.ID, 0)
		d.settle(err)
		if q.Answer() != "SQLite" || !strings.Contains(d.screen.String(), "2. SQLite") || !strings.Contains(d.screen.String(), "numbered 1 to 2") {
			t.Fatalf("the answer is %q:\n%s", q.Answer(), &d.screen)
		}
		d.sayYes(request, approval.Allowed)
	})
}
