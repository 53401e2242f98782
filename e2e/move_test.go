//go:build realservice && goolm

package e2e

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/core/store"
	"approvalbot/internal/bottest"
	"approvalbot/internal/pgtest"
)

func TestAStoreMovesToPostgresWithItsRequestsLogAndKeys(t *testing.T) {
	t.Parallel()
	pg, tg, quiet := pgtest.New(t), telegramtest.New(t), slog.New(slog.DiscardHandler)
	chats := fmt.Sprintf("channels: {telegram: %s},\n", tg.Config(tg.User(0)))
	g := bottest.Start(t, chats)
	use := func(url string) { g.Configure(chats + fmt.Sprintf("store: {url: %q}", url)) }
	token := g.Token()
	run := g.Bot("run", "--", "touch", "x")
	card := promptFor(t, tg, "touch x")
	old, err := store.OpenSQLite(t.Context(), g.StateDir, quiet)
	mustSucceed(t, err)
	plantChatKeys(t, old)
	mustSucceed(t, old.Close())
	head := verifiedLog(t, g).Head

	g.Bot("store", "move").Expect(78, "set store.url")
	taken := pg.Database()
	use(taken)
	g.Bot("audit", "verify").Expect(1, "no approvalbot store")
	g.Bot("store", "move").Expect(1, "already running")
	g.Process.Kill()
	g.Bot("serve").Expect(78, "store.url", "has not been moved", "bot store move")
	g.Bot("token", "create").Expect(78, "bot store move")
	bottest.New(t, fmt.Sprintf("store: {url: %q}", taken)).Token()
	g.Bot("store", "move").Expect(1, "nothing was moved", "in use")

	url := pg.Database()
	use(url)
	g.Bot("store", "move").Expect(0, "found the copy equal")
	g.Bot("store", "move").Expect(1, "no store at")
	g.Bot("backup", "copy").Expect(78, "pg_dump")
	if kept, _ := filepath.Glob(filepath.Join(g.StateDir, "moved-*", store.SQLiteFile)); len(kept) != 1 {
		t.Errorf("kept %v", kept)
	}
	moved, err := store.OpenPostgres(t.Context(), url, quiet)
	mustSucceed(t, err)
	defer moved.Close()
	checkChatKeys(t, moved)

	g.Serve()
	g.BotWith([]string{"APPROVALBOT_OPERATOR_TOKEN=" + token}, "pending").Expect(0, "touch x")
	tg.Press(tg.User(0), card, "Allow once")
	run.Expect(0)
	g.Bot("audit", "verify", "--head", head).Expect(0)
	g.Bot("audit", "export", "--since", "1h", "--format", "csv").Expect(0, "touch x")

	mustSucceed(t, moved.Prune(t.Context(), time.Now()))
	if summary := verifiedLog(t, g); summary.Pruned == 0 || strings.Contains(g.Bot("audit", "export").Expect(0).Stdout, "approval.requested") {
		t.Errorf("after a prune: %+v", summary)
	}
}

func TestAMoveThatChangesARowMovesNothing(t *testing.T) {
	t.Parallel()
	url, g := pgtest.New(t).Database(), bottest.New(t, "")
	g.Token()
	target, err := store.OpenPostgres(t.Context(), url, slog.New(slog.DiscardHandler))
	mustSucceed(t, err)
	defer target.Close()
	db, _, err := target.Database(t.Context())
	mustSucceed(t, err)
	_, err = db.Exec(`CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.name = upper(NEW.name); RETURN NEW; END';
		CREATE TRIGGER spoil BEFORE INSERT ON entries FOR EACH ROW EXECUTE FUNCTION spoil()`)
	mustSucceed(t, err)

	g.Configure(fmt.Sprintf("store: {url: %q}", url))
	g.Bot("store", "move").Expect(1, "entries", "differs")
	_, err = db.Exec("DROP TRIGGER spoil ON entries")
	mustSucceed(t, err)
	g.Bot("store", "move").Expect(0)
}
