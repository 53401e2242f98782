package store_test

import (
	"database/sql"
	"encoding/json"
	"path/filepath"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/store"
)

func TestWhatAPersonsTokenAskedBeforeOwnersBecomesTheirs(t *testing.T) {
	t.Parallel()
	checkOwnersAreFilledIn(t, "sqlite", filepath.Join(t.TempDir(), "old.db"))
}

func checkOwnersAreFilledIn(t *testing.T, driver, address string) {
	db, err := sql.Open(driver, address)
	noError(t, err)
	defer db.Close()
	run := func(text string, err error) {
		t.Helper()
		noError(t, err)
		_, err = db.ExecContext(t.Context(), text)
		noError(t, err)
	}
	run(store.Migration("00003_schema.sql", driver != "sqlite"))
	run(`INSERT INTO entries VALUES ('tokens', 'a', '{"id":"t-1","person":"Zoë \"Z\""}'), ('tokens', 'b', '{"id":"t-2"}'), ('chats', 'c', 'true');
		INSERT INTO approvals (seq, id, kind, status, version, agent, created_at, expires_at, data) VALUES
			(1, 'own', 'exec', 'pending', 1, 'claude', 0, 0, '{"id":"own","requestedBy":"Zoë \"Z\"","requester":"t-1"}'),
			(2, 'claimed', 'exec', 'pending', 1, 'claude', 0, 0, '{"id":"claimed","requestedBy":"bob","requester":"t-2"}');
		INSERT INTO followups VALUES (3, 'claude', 's', 0, '{"approvalId":"own"}'), (4, 'claude', 's', 0, '{"approvalId":"claimed"}')`, nil)
	run(store.Migration("00004_owners.sql", driver != "sqlite"))

	for seq, want := range map[int]approval.Person{1: `Zoë "Z"`, 2: ""} {
		var column, followUp approval.Person
		var data []byte
		var record approval.Record
		const query = "SELECT a.owner, f.owner, a.data FROM approvals a, followups f WHERE a.seq = $1 AND f.seq = a.seq + 2"
		noError(t, db.QueryRowContext(t.Context(), query, seq).Scan(&column, &followUp, &data))
		noError(t, json.Unmarshal(data, &record))
		if column != want || followUp != want || record.Owner != want {
			t.Errorf("request %d belongs to %q and %q, and its follow-up to %q; want %q", seq, column, record.Owner, followUp, want)
		}
	}
}
