//go:build goolm

package e2e

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/client"
	"approvalbot/core/policy"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

const storeFixtures = "testdata/stores"

var newStoreFixture = flag.String("write-store", "", "keep a store that this version writes, under this `name` in "+storeFixtures)

// TestEveryKeptStoreOpensWhole holds each release to the stores that earlier ones wrote.
func TestEveryKeptStoreOpensWhole(t *testing.T) {
	t.Parallel()
	if *newStoreFixture != "" {
		writeStoreFixture(t, filepath.Join(storeFixtures, *newStoreFixture+".db.gz"))
	}
	files, err := os.ReadDir(storeFixtures)
	if len(files) == 0 {
		t.Fatalf("no stores: %v", err)
	}
	for _, file := range files {
		t.Run(file.Name(), func(t *testing.T) {
			packed, err := os.ReadFile(filepath.Join(storeFixtures, file.Name()))
			mustSucceed(t, err)
			unpacker, err := gzip.NewReader(bytes.NewReader(packed))
			mustSucceed(t, err)
			data, err := io.ReadAll(unpacker)
			mustSucceed(t, err)
			g := bottest.New(t, "")
			g.Write("original", string(data))
			g.Write(filepath.Join(g.StateDir, store.SQLiteFile), string(data))
			head := verifiedLog(t, g).Head
			checkNothingIsLost(t, g.Path("original"), g.StateDir)

			g.Serve()
			g.Bot("audit", "verify", "--head", head).Expect(0)
			g.Operator("history").Expect(0, "make deploy", "Publish the site?")
			g.Operator("allowlist", "list").Expect(0, "/usr/bin/true")
			g.Bot("run", "--", "/usr/bin/true").Expect(77, "frozen", "an incident")
		})
	}
}

// checkNothingIsLost compares every row of the original with what today's types make of it.
func checkNothingIsLost(t *testing.T, original, stateDir string) {
	ctx := t.Context()
	s, err := store.OpenSQLite(ctx, stateDir, slog.New(slog.DiscardHandler))
	mustSucceed(t, err)
	defer s.Close()
	db, err := sql.Open("sqlite", original)
	mustSucceed(t, err)
	defer db.Close()
	checkChatKeys(t, s)
	for query, read := range map[string]func(seq int64, a, b string) (any, error){
		"SELECT seq, id, '', data FROM approvals":  func(_ int64, id, _ string) (any, error) { return s.Approval(ctx, approval.ID(id)) },
		"SELECT seq, '', '', data FROM deliveries": func(seq int64, _, _ string) (any, error) { return s.Delivery(ctx, seq) },
		"SELECT seq, data, '', data FROM events":   func(_ int64, body, _ string) (any, error) { return audit.Row{Body: []byte(body)}.Event() },
		"SELECT seq, agent, session, data FROM followups": func(seq int64, agent, session string) (any, error) {
			found, err := s.FollowUps(ctx, "", approval.AgentID(agent), approval.SessionKey(session), seq-1, 1)
			return append(found, nil)[0], err
		},
		"SELECT 0, bucket, name, data FROM entries": func(_ int64, bucket, name string) (any, error) {
			switch bucket {
			case string(store.Tokens):
				return store.Tokens.Get(ctx, s.Reader, name)
			case string(store.Grants):
				return store.Grants.Get(ctx, s.Reader, name)
			}
			return store.Bucket[json.RawMessage](bucket).Get(ctx, s.Reader, name)
		},
	} {
		rows, err := db.Query(query)
		mustSucceed(t, err)
		count := 0
		for ; rows.Next(); count++ {
			var seq int64
			var a, b, data string
			mustSucceed(t, rows.Scan(&seq, &a, &b, &data))
			value, err := read(seq, a, b)
			mustSucceed(t, err)
			again, err := json.Marshal(value)
			var was, is any
			mustSucceed(t, errors.Join(err, json.Unmarshal([]byte(data), &was), json.Unmarshal(again, &is)))
			if !jsonHolds(is, was) {
				t.Errorf("%s\nwas %v\nis  %v", query, was, is)
			}
		}
		if err := errors.Join(rows.Err(), rows.Close()); err != nil || count == 0 {
			t.Errorf("%s: %d rows, %v", query, count, err)
		}
	}
}

// jsonHolds reports whether is has all of was. Objects may have gained members, and may leave out a zero time or duration.
func jsonHolds(is, was any) bool {
	if items, ok := was.([]any); ok {
		now, ok := is.([]any)
		return ok && slices.EqualFunc(now, items, jsonHolds)
	}
	members, ok := was.(map[string]any)
	if !ok {
		return is == was || (is == nil && (was == "0001-01-01T00:00:00Z" || was == "0s"))
	}
	now, ok := is.(map[string]any)
	for name, member := range members {
		ok = ok && jsonHolds(now[name], member)
	}
	return ok
}

func writeStoreFixture(t *testing.T, file string) {
	ctx := t.Context()
	g, tg := bottest.StartTelegram(t, "")
	caller := wire.Caller{Session: "release", Host: "builder"}
	ask := func(s approval.Subject, o wire.Options) *client.Ticket {
		s.Session, s.Host, s.Cwd = caller.Session, caller.Host, "/srv/app"
		ticket, err := g.Admin.Ask(ctx, wire.Ask{Subject: s, Options: o})
		mustSucceed(t, err)
		return ticket
	}
	command := func(text string) approval.Subject { return approval.Subject{Kind: approval.Exec, Command: text} }
	gated := func(text string) *client.Ticket {
		c := policy.Command{Text: text, Cwd: "/"}
		host := policy.NewOS(func(name string) string { return map[string]string{"PATH": "/usr/bin"}[name] })
		ticket, err := g.Admin.Exec(ctx, wire.Exec{Caller: caller, Command: c, Facts: policy.Survey(c, host)})
		mustSucceed(t, err)
		return ticket
	}

	deploy := ask(command("make deploy"), wire.Options{})
	tg.Press(tg.User(0), promptFor(t, tg, "make deploy"), "Allow once")
	mustSucceed(t, errors.Join(deploy.Await(ctx), g.Admin.Report(ctx, deploy.Approval.ID, wire.Progress{Running: true}),
		g.Admin.Report(ctx, deploy.Approval.ID, wire.Progress{Result: approval.Result{Output: "done ✓"}})))
	g.Operator("deny", string(ask(approval.Subject{Kind: approval.Plugin, Title: "Publish the site?"}, wire.Options{}).Approval.ID), "--reason", "not today").Expect(0)
	g.Operator("approve", string(gated("date -u").Approval.ID), "allow-always").Expect(0)
	gated("date -u")
	_, err := g.Admin.Get(ctx, ask(command("make late"), wire.Options{TimeoutMs: 1}).Approval.ID, bottest.Patience)
	mustSucceed(t, err)
	_, err = g.Admin.Cancel(ctx, ask(command("make withdrawn"), wire.Options{}).Approval.ID, approval.Withdrawn)
	mustSucceed(t, err)
	ask(command("make pending"), wire.Options{})
	promptFor(t, tg, "make pending")
	tg.Type(tg.User(0), tg.Group(0), "/whoami")
	tg.Await(t, func(m adaptertest.Message) bool { return m.To == tg.Group(0) })
	g.Operator("allowlist", "add", "/usr/bin/true").Expect(0)
	document, err := g.Admin.Policy(ctx)
	mustSucceed(t, err)
	document.File.Defaults.Ask = policy.AskOnMiss
	_, err = g.Admin.SetPolicy(ctx, document)
	mustSucceed(t, err)
	_, err = g.Admin.Freeze(ctx, "an incident")
	mustSucceed(t, err)
	gated("date")
	g.Process.Kill()

	s, err := store.OpenSQLite(ctx, g.StateDir, slog.New(slog.DiscardHandler))
	mustSucceed(t, err)
	for _, token := range []auth.Token{{Scope: auth.Request, Agent: "ci"}, {Scope: auth.Approve, Device: "phone"}} {
		_, err := core.CreateToken(ctx, s, &token, approval.Actor{Channel: "cli", User: "operator"})
		mustSucceed(t, err)
	}
	account := store.AccountStorage{Store: func() (*store.Store, error) { return s, nil }, Account: chat.Account{Channel: "matrix", ID: "default"}}
	_, err = s.Acquire(ctx, account.Account.String(), time.Second)
	mustSucceed(t, errors.Join(err, account.Put(ctx, "cursor", []byte("s1")), s.Reindex(ctx),
		s.SetPresence(ctx, "replica", []auth.Caller{{Token: auth.Token{Scope: auth.Approve}, Via: "console"}}, time.Second)))
	plantChatKeys(t, s)
	mustSucceed(t, s.Close())
	g.Bot("backup", "whole").Expect(0)
	data, err := os.ReadFile(g.Path("whole"))
	mustSucceed(t, err)
	if bytes.Contains(data, []byte(g.Home)) {
		t.Fatal("the store names a folder of this machine")
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(data)
	mustSucceed(t, errors.Join(err, packer.Close(), os.MkdirAll(storeFixtures, 0o755), os.WriteFile(file, packed.Bytes(), 0o644)))
}
