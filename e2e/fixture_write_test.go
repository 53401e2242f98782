//go:build goolm

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/client"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/store"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
	"approvalbot/internal/pgtest"
)

var newStoreFixture = flag.String("write-store", "", "keep a store that this version writes, under this `name` in "+storeFixtures)

// Run this before each release that changes the schema, so that later versions are tested on its stores:
//
//	go test -tags goolm ./e2e -run KeepANewStore -write-store format5
func TestKeepANewStore(t *testing.T) {
	if *newStoreFixture == "" {
		t.Skip("it runs only with -write-store")
	}
	writeStoreFixture(t, filepath.Join(storeFixtures, *newStoreFixture))
}

// writeStoreFixture fills a store with one of everything, and keeps it for both databases.
func writeStoreFixture(t *testing.T, dir string) {
	ctx := t.Context()
	g, tg := bottest.StartTelegram(t, `people: {alice: ["telegram:42"]}`)
	caller := wire.Caller{Session: "release", Host: "builder"}
	ask := func(s approval.Subject, o wire.Options) *client.Ticket {
		s.Session, s.Host, s.Cwd = caller.Session, caller.Host, "/srv/app"
		ticket, err := g.Admin.Ask(ctx, wire.Ask{Subject: s, Options: o})
		mustSucceed(t, err)
		return ticket
	}
	command := func(text string) approval.Subject { return approval.Subject{Kind: approval.Exec, Command: text} }
	gated := func(text string) *client.Ticket {
		c := exchange.Command{Text: text, Cwd: "/"}
		machine := host.New(func(name string) string { return map[string]string{"PATH": "/usr/bin"}[name] })
		facts := host.Survey(c, machine)
		facts.Machine.Self = "/usr/local/bin/bot" // in place of this test's own path
		ticket, err := g.Admin.Exec(ctx, wire.Exec{Caller: caller, Command: c, Facts: facts})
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
	kept := keptBeside{Card: promptFor(t, tg, "make pending"), Token: g.Token("--scope", "admin", "--name", "kept")}
	g.Operator("deny", string(ask(command("printf 'a\x00b\u202e'"), wire.Options{}).Approval.ID)).Expect(0)
	tg.Type(tg.User(0), tg.Group(0), "/whoami")
	tg.Await(t, func(m adaptertest.Message) bool { return m.To == tg.Group(0) })
	owned := g.Client(g.Token("--scope", "request", "--person", "alice"))
	for _, text := range []string{"Which region?", "Which day?"} {
		inquiry := approval.Inquiry{Text: text, Options: []approval.Option{{Label: "This one"}, {Label: "That one"}}}
		question, err := owned.Inquire(ctx, wire.Question{Caller: caller, Inquiry: inquiry})
		mustSucceed(t, err)
		card := tg.Await(t, func(m adaptertest.Message) bool { return strings.Contains(m.Text, text) })
		if text == "Which region?" {
			tg.Press(tg.User(0), card, "That one")
			_, err = owned.AwaitReply(ctx, question)
			mustSucceed(t, err)
		}
	}
	_, err = owned.Ask(ctx, wire.Ask{Subject: command("make owned")})
	mustSucceed(t, err)
	g.Operator("invite", "bob").Expect(0)
	g.Operator("allowlist", "add", "/usr/bin/true").Expect(0)
	document, err := g.Admin.Policy(ctx)
	mustSucceed(t, err)
	document.File.Defaults.Ask = exchange.AskOnMiss
	_, err = g.Admin.SetPolicy(ctx, document)
	mustSucceed(t, err)
	_, err = g.Admin.Freeze(ctx, "an incident")
	mustSucceed(t, err)
	gated("date")
	g.Process.Kill()

	s, err := store.OpenSQLite(ctx, g.StateDir, slog.New(slog.DiscardHandler))
	mustSucceed(t, err)
	for _, token := range []auth.Token{{Scope: auth.Request, Agent: "ci"}, {Scope: auth.Approve, Device: "phone"}} {
		_, err := core.Admin{Store: s, By: approval.Actor{Channel: "cli", User: "operator"}}.CreateToken(ctx, token)
		mustSucceed(t, err)
	}
	account := store.AccountStorage{Store: func() (*store.Store, error) { return s, nil }, Account: chat.Account{Channel: "matrix", ID: "default"}}
	_, err = s.Acquire(ctx, account.Account.String(), time.Second)
	mustSucceed(t, errors.Join(err, account.Put(ctx, "cursor", []byte("s1")), s.Reindex(ctx),
		s.SetPresence(ctx, "replica", []auth.Caller{{Token: auth.Token{Scope: auth.Approve}, Via: "console"}}, time.Second)))
	plantChatKeys(t, s)
	db, _, err := s.Database(ctx)
	mustSucceed(t, err)
	// The pending request must still be pending for every later release.
	_, err = db.ExecContext(ctx, `UPDATE approvals SET expires_at = 4102444800000, data = json_set(data, '$.expiresAt', '2100-01-01T00:00:00Z')
		WHERE status = 'pending'`)
	mustSucceed(t, errors.Join(err, s.Close()))

	g.Bot("backup", "whole").Expect(0)
	file, err := os.ReadFile(g.Path("whole"))
	mustSucceed(t, err)
	if bytes.Contains(file, []byte(os.TempDir()+"/")) {
		t.Fatal("the store names a folder of this machine")
	}
	pg := pgtest.New(t)
	url := pg.Database()
	g.Configure(fmt.Sprintf("store: {url: %q}", url))
	g.Bot("store", "move").Expect(0)
	beside, err := json.MarshalIndent(kept, "", "  ")
	mustSucceed(t, errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "kept.json"), append(beside, '\n'), 0o644)))
	writePacked(t, filepath.Join(dir, "sqlite.db.gz"), file)
	writePacked(t, filepath.Join(dir, "postgres.sql.gz"), pg.Dump(url))
}

func writePacked(t *testing.T, file string, data []byte) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(data)
	mustSucceed(t, errors.Join(err, packer.Close(), os.WriteFile(file, packed.Bytes(), 0o644)))
}
