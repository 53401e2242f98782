package gate_test

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/gate"
	"approvalbot/core/policy"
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

func open(t testing.TB) (*gate.Stored, *store.Store) {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	db, err := store.OpenSQLite(t.Context(), t.TempDir(), log)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	stored := gate.NewStored(db, log)
	db.Subscribe(func(commit store.Commit) {
		for _, change := range commit.Changes {
			stored.Apply(change.Event)
		}
	})
	must(t, stored.Load(t.Context()))
	return stored, db
}

func allows(t *testing.T, stored *gate.Stored, text string) bool {
	t.Helper()
	rules, err := policy.Compile(policy.Setup{})
	must(t, err)
	query := policy.Query{Command: &policy.Command{Text: text, Cwd: "/"}, Facts: policy.OS{}, Asker: policy.Asker{Now: time.Now(), Grants: stored.Index()}}
	return rules.Judge(query).Outcome == policy.Allow
}

func TestAnEntryLeftOutOfTheDocumentStopsAllowingAndALimitedGrantStays(t *testing.T) {
	stored, _ := open(t)
	for _, grant := range []approval.Grant{{Pattern: "pwd"}, {Pattern: "true", Dir: "/"}} {
		_, err := stored.AddGrant(t.Context(), admin, grant)
		must(t, err)
	}
	read, err := stored.Document(t.Context(), admin)
	must(t, err)
	if !allows(t, stored, "pwd") || len(read.File.Agents[approval.EveryAgent].Allowlist) != 1 {
		t.Fatalf("the document is %+v", read.File)
	}
	before := stored.Generation()
	read.File.Agents[approval.EveryAgent] = wire.DocumentAgent{Allowlist: []wire.DocumentEntry{{Pattern: "echo"}}}
	_, err = stored.SetDocument(t.Context(), admin, read)
	must(t, err)
	if allows(t, stored, "pwd") || !allows(t, stored, "echo && true") {
		t.Error("the grants in force are not the new entry and the limited grant")
	}
	if stored.Generation() == before {
		t.Error("a verdict that rested on the old entry would still count")
	}
	if _, err := stored.SetDocument(t.Context(), admin, read); err == nil {
		t.Error("a document was replaced by one that was read before its last change")
	}
}

func TestOnlyExpiredGrantsAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored, db := open(t)
		for pattern, life := range map[string]time.Duration{"pwd": time.Second, "true": time.Hour} {
			_, err := stored.AddGrant(t.Context(), admin, approval.Grant{Pattern: pattern, ExpiresAt: time.Now().Add(life)})
			must(t, err)
		}
		time.Sleep(time.Second)
		must(t, stored.DropExpired(t.Context()))
		left, err := store.Grants.All(t.Context(), db.Reader)
		must(t, err)
		if len(left) != 1 || allows(t, stored, "pwd") || !allows(t, stored, "true") {
			t.Errorf("what is left is %+v", left)
		}
	})
}

func TestTheListHasTheCallersLiveGrantsOldestFirstAfterARestartToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored, db := open(t)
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
				revoked, err = gate.PutGrant(t.Context(), tx, grant, admin.Actor())
				return err
			}))
			time.Sleep(time.Second)
		}
		_, err := stored.RevokeGrant(t.Context(), admin, revoked.ID)
		must(t, err)
		restarted := gate.NewStored(db, slog.New(slog.DiscardHandler))
		must(t, restarted.Load(t.Context()))
		for _, mirror := range []*gate.Stored{stored, restarted} {
			var patterns []string
			for _, grant := range mirror.Grants(auth.Caller{Token: auth.Token{Agent: "coder"}}) {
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
	stored, db := open(b)
	must(b, db.Write(b.Context(), func(tx *store.Tx) error {
		for i := range 10_000 {
			grant := approval.Grant{Scope: approval.Pattern, Agent: approval.EveryAgent, Pattern: fmt.Sprint("tool", i)}
			if _, err := gate.PutGrant(b.Context(), tx, grant, admin.Actor()); err != nil {
				return err
			}
		}
		return nil
	}))
	for b.Loop() {
		stored.Grants(admin)
	}
}
