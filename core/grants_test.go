package core

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/config"
	"approvalbot/core/policy"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

var admin = auth.Caller{Token: auth.Token{ID: "t-admin", Name: "root", Scope: auth.Admin}, Via: "cli"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB) (*Router, *store.Store) {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	db, err := store.OpenSQLite(t.Context(), t.TempDir(), log)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return start(t, db), db
}

func start(t testing.TB, db *store.Store) *Router {
	t.Helper()
	cfg, err := config.Parse("", nil, config.Env{})
	must(t, err)
	router := New(Options{Store: db, Log: slog.New(slog.DiscardHandler), StateDir: t.TempDir()})
	db.Subscribe(router.Committed)
	must(t, router.Configure(t.Context(), cfg))
	return router
}

func allows(t *testing.T, router *Router, text string) bool {
	t.Helper()
	rules, err := policy.Compile(policy.Setup{})
	must(t, err)
	query := policy.Query{Command: &exchange.Command{Text: text, Cwd: "/"}, Facts: host.OS{}, Asker: policy.Asker{Now: time.Now(), Grants: &router.stored.index}}
	return rules.Judge(query).Outcome == exchange.Allow
}

func TestAnEntryLeftOutOfTheDocumentStopsAllowingAndALimitedGrantStays(t *testing.T) {
	router, _ := open(t)
	for _, grant := range []approval.Grant{{Pattern: "pwd"}, {Pattern: "true", Dir: "/"}} {
		_, err := router.AddGrant(t.Context(), admin, grant)
		must(t, err)
	}
	read, err := router.Document(t.Context(), admin)
	must(t, err)
	if !allows(t, router, "pwd") || len(read.File.Agents[approval.EveryAgent].Allowlist) != 1 {
		t.Fatalf("the document is %+v", read.File)
	}
	before := router.stored.generation.Load()
	read.File.Agents[approval.EveryAgent] = wire.DocumentAgent{Allowlist: []wire.DocumentEntry{{Pattern: "echo"}}}
	_, err = router.SetDocument(t.Context(), admin, read)
	must(t, err)
	if allows(t, router, "pwd") || !allows(t, router, "echo && true") {
		t.Error("the grants in force are not the new entry and the limited grant")
	}
	if router.stored.generation.Load() == before {
		t.Error("a verdict that rested on the old entry would still count")
	}
	if _, err := router.SetDocument(t.Context(), admin, read); err == nil {
		t.Error("a document was replaced by one that was read before its last change")
	}
}

func TestOnlyExpiredGrantsAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		router, db := open(t)
		for pattern, life := range map[string]time.Duration{"pwd": time.Second, "true": time.Hour} {
			_, err := router.AddGrant(t.Context(), admin, approval.Grant{Pattern: pattern, ExpiresAt: time.Now().Add(life)})
			must(t, err)
		}
		time.Sleep(time.Second)
		must(t, router.DropExpired(t.Context()))
		left, err := store.Grants.All(t.Context(), db.Reader)
		must(t, err)
		if len(left) != 1 || allows(t, router, "pwd") || !allows(t, router, "true") {
			t.Errorf("what is left is %+v", left)
		}
	})
}

func TestTheListHasTheCallersLiveGrantsOldestFirstAfterARestartToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		router, db := open(t)
		var revoked approval.Grant
		for _, grant := range []approval.Grant{
			{Scope: approval.Pattern, Pattern: "pwd", Agent: "coder"},
			{Scope: approval.Pattern, Pattern: "other", Agent: "other"},
			{Scope: approval.Pattern, Pattern: "expired", Agent: "coder", ExpiresAt: time.Now().Add(3 * time.Second)},
			{Scope: "unknown", Pattern: "unusable", Agent: "coder"},
			{Scope: approval.Pattern, Pattern: "echo", Agent: approval.EveryAgent},
			{Scope: approval.Pattern, Pattern: "revoked", Agent: "coder"},
		} {
			must(t, db.Write(t.Context(), func(tx *store.Tx) (err error) {
				revoked, err = putGrant(t.Context(), tx, grant, admin.Actor())
				return err
			}))
			time.Sleep(time.Second)
		}
		_, err := router.RevokeGrant(t.Context(), admin, revoked.ID)
		must(t, err)
		restarted := start(t, db)
		for _, each := range []*Router{router, restarted} {
			var patterns []string
			for _, grant := range each.Grants(auth.Caller{Token: auth.Token{Scope: auth.Request, Agent: "coder"}}) {
				patterns = append(patterns, grant.Pattern)
			}
			if !slices.Equal(patterns, []string{"pwd", "unusable", "echo"}) {
				t.Errorf("got %v", patterns)
			}
		}
		must(t, restarted.DropExpired(t.Context()))
		if left, err := store.Grants.All(t.Context(), db.Reader); err != nil || len(left) != 4 {
			t.Errorf("after dropping what expired before the restart: %+v, %v", left, err)
		}
	})
}

func BenchmarkListGrants(b *testing.B) {
	router, db := open(b)
	must(b, db.Write(b.Context(), func(tx *store.Tx) error {
		for i := range 10_000 {
			grant := approval.Grant{Scope: approval.Pattern, Agent: approval.EveryAgent, Pattern: fmt.Sprint("tool", i)}
			if _, err := putGrant(b.Context(), tx, grant, admin.Actor()); err != nil {
				return err
			}
		}
		return nil
	}))
	for b.Loop() {
		router.Grants(admin)
	}
}
