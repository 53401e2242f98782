package server

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// inOrder holds the store until each step has got as far as its write, and then lets the writes through in that order.
func (w *world) inOrder(steps ...func() error) {
	w.t.Helper()
	var running sync.WaitGroup
	release, errs := make(chan struct{}), make([]error, len(steps)+1)
	hold := func() error {
		return w.store.Write(w.t.Context(), func(tx *store.Tx) error {
			<-release
			tx.Seal()
			return nil
		})
	}
	for i, step := range append([]func() error{hold}, steps...) {
		running.Go(func() { errs[i] = step() })
		synctest.Wait()
	}
	close(release)
	running.Wait()
	for _, err := range errs {
		w.must(err)
	}
}

func TestAVerdictThatARevocationOvertakesIsMadeAgain(t *testing.T) {
	for name, options := range map[string]wire.Options{"waiting": {}, "detached": {Async: true}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, oneApprover, func(t *testing.T, w *world) {
				grant, err := w.Router.AddGrant(t.Context(), admin, approval.Grant{Pattern: "touch"})
				w.must(err)
				if before := w.run("touch x"); before.Outcome != exchange.Allow {
					t.Fatalf("the grant gave %+v", before.Verdict)
				}
				exec := w.exec("touch x")
				exec.Options = options
				var ruling wire.Ruling
				w.inOrder(func() error {
					_, err := w.Router.RevokeGrant(t.Context(), admin, grant.ID)
					return err
				}, func() (err error) {
					ruling, err = w.Router.Exec(t.Context(), agent, exec, "")
					return err
				})
				if ruling.Outcome != exchange.Ask {
					t.Fatalf("after the revocation: %+v", ruling.Verdict)
				}
				w.expect(ruling.Approval, approval.Pending, "")
			})
		})
	}
}

func TestAskFallbackAllowsNothingOnceAStricterDocumentIsStored(t *testing.T) {
	inWorld(t, `tools: {exec: {askFallback: "full"}}`, func(t *testing.T, w *world) {
		w.expect(w.ask("deploy"), approval.Allowed, approval.NoRoute)
		document, err := w.Router.Document(t.Context(), admin)
		w.must(err)
		document.File.Defaults.AskFallback = exchange.SecurityDeny
		var r *approval.Record
		w.inOrder(func() error {
			_, err := w.Router.SetDocument(t.Context(), admin, document)
			return err
		}, func() (err error) {
			r, err = w.try(agent, "deploy")
			return err
		})
		w.expect(r, approval.Denied, approval.NoRoute)
	})
}

func TestAnAnswerAfterTheExpiryLosesThoughTheTimerIsLate(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		r := w.ask("deploy", func(d *core.Direct) { d.TimeoutMs = 1000 })
		var decided sync.WaitGroup
		w.must(w.store.Write(t.Context(), func(tx *store.Tx) error {
			decided.Go(func() {
				if err := w.decide(admin, r, approval.AllowOnce); err != nil {
					t.Error(err)
				}
			})
			time.Sleep(2 * time.Second)
			tx.Seal()
			return nil
		}))
		decided.Wait()
		w.expect(r, approval.Expired, approval.Timeout)
	})
}

func TestAWaitThatRunsOutReturnsTheRequestAsItThenStands(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		r := w.ask("deploy")
		w.must(w.decide(admin, r, approval.AllowOnce))
		time.AfterFunc(time.Second, func() {
			if _, err := w.Router.Redeem(t.Context(), agent, r.ID, wire.Redeem{}, ""); err != nil {
				t.Error(err)
			}
		})
		got, err := w.Router.Wait(t.Context(), agent, r.ID, time.Minute, core.Finished)
		w.must(err)
		if got.RedeemedAt.IsZero() {
			t.Error("the record lacks the redemption that came during the wait")
		}
	})
}
