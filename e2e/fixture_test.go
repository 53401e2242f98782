//go:build goolm

package e2e

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/internal/bottest"
)

const storeFixtures = "testdata/stores"

// TestEveryKeptStoreOpensWhole holds each release to the stores that earlier ones wrote.
func TestEveryKeptStoreOpensWhole(t *testing.T) {
	t.Parallel()
	checkKeptStores(t, func(t *testing.T, g *bottest.Gateway, dir string) (string, func() (*store.Store, error)) {
		g.Write(filepath.Join(g.StateDir, store.SQLiteFile), string(readPacked(t, filepath.Join(dir, "sqlite.db.gz"))))
		return "", func() (*store.Store, error) {
			return store.OpenSQLite(t.Context(), g.StateDir, slog.New(slog.DiscardHandler))
		}
	})
}

// installStore puts the store that is kept in dir where g will find it, given the config members that it returns.
type installStore func(t *testing.T, g *bottest.Gateway, dir string) (members string, open func() (*store.Store, error))

func checkKeptStores(t *testing.T, install installStore) {
	dirs, err := filepath.Glob(filepath.Join(storeFixtures, "*"))
	if len(dirs) == 0 {
		t.Fatalf("no stores: %v", err)
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { checkKeptStore(t, dir, install) })
	}
}

func checkKeptStore(t *testing.T, dir string, install installStore) {
	var kept keptBeside
	beside, err := os.ReadFile(filepath.Join(dir, "kept.json"))
	mustSucceed(t, errors.Join(err, json.Unmarshal(beside, &kept)))
	g, tg := bottest.New(t, ""), telegramtest.New(t)
	members, open := install(t, g, dir)
	g.Configure(fmt.Sprintf("channels: {telegram: %s},\n%s", tg.Config(tg.User(0)), members))
	g.Write("original", string(readPacked(t, filepath.Join(dir, "sqlite.db.gz"))))
	head := verifiedLog(t, g).Head
	s, err := open()
	mustSucceed(t, err)
	checkNothingIsLost(t, g.Path("original"), s)
	mustSucceed(t, s.Close())

	card := tg.Post(kept.Card)
	g.Serve()
	tg.AwaitListener(t)
	holder := func(args ...string) *bottest.Process {
		return g.BotWith([]string{client.OperatorTokenEnv + "=" + kept.Token}, args...)
	}
	holder("history").Expect(0, "make deploy", "Publish the site?")
	holder("history", "--search", "not today").Expect(0, "Publish the site?")
	holder("history", "--unasked", "--status", "allowed", "--agent", "main").Expect(0, "date -u")
	g.Bot("run", "--", "/usr/bin/true").Expect(77, "frozen", "an incident")
	holder("unfreeze").Expect(0)

	// An allowlist entry, and a grant for exactly one command in one folder.
	g.Bot("run", "--", "/usr/bin/true").Expect(0)
	date := g.Command("run", "--", "date", "-u")
	date.Dir = "/"
	bottest.Spawn(t, date).Expect(0)

	tg.Press(tg.User(0), card, "Allow once")
	tg.Await(t, func(m adaptertest.Message) bool { return m.ID == card.ID && len(m.Buttons) == 0 })
	holder("history", "--status", "allowed").Expect(0, "make pending")
	g.Bot("audit", "verify", "--head", head).Expect(0)
}

func readPacked(t *testing.T, file string) []byte {
	packed, err := os.ReadFile(file)
	mustSucceed(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	mustSucceed(t, err)
	data, err := io.ReadAll(unpacker)
	mustSucceed(t, err)
	return data
}

// checkNothingIsLost compares every row of the original SQLite file with what today's types make of it in s.
func checkNothingIsLost(t *testing.T, original string, s *store.Store) {
	ctx := t.Context()
	db, err := sql.Open("sqlite", original)
	mustSucceed(t, err)
	defer db.Close()
	checkChatKeys(t, s)
	readers := map[string]func(seq int64, a, b string) (any, error){
		"SELECT seq, id, '', data FROM approvals": func(_ int64, id, _ string) (any, error) { return s.Approval(ctx, approval.ID(id)) },
		"SELECT seq, '', '', data FROM deliveries": func(seq int64, _, _ string) (any, error) {
			d, err := s.Delivery(ctx, seq)
			if err != nil || d.Ref == "" {
				return d, err
			}
			return s.DeliveryByRef(ctx, d.Place.Account, d.Ref) // as a reply to it would
		},
		"SELECT seq, data, '', data FROM events": func(_ int64, body, _ string) (any, error) { return audit.Row{Body: []byte(body)}.Event() },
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
	}
	var format int
	mustSucceed(t, db.QueryRow("SELECT max(version_id) FROM goose_db_version").Scan(&format))
	if format >= 4 {
		readers["SELECT seq, '', '', data FROM sessions"] = func(seq int64, _, _ string) (any, error) { return s.SessionAt(ctx, seq) }
		readers["SELECT seq, '', '', data FROM questions"] = func(seq int64, _, _ string) (any, error) { return s.QuestionAt(ctx, seq) }
	}
	for query, read := range readers {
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

// keptBeside is what people held of a kept store: a card that is still open, and a token.
type keptBeside struct {
	Card  adaptertest.Message
	Token string
}
