package e2e

import (
	"database/sql"
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"approvalbot/core/approval"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/internal/bottest"
)

// exportedEvents returns the entries of one type that bot audit export prints.
func exportedEvents(t *testing.T, g *bottest.Gateway, kind audit.Type, flags ...string) (events []audit.Event) {
	t.Helper()
	for line := range strings.Lines(g.Bot(append([]string{"audit", "export"}, flags...)...).Expect(0).Stdout) {
		var event audit.Event
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatal(err)
		}
		if event.Type == kind {
			events = append(events, event)
		}
	}
	return events
}

func verifiedLog(t *testing.T, g *bottest.Gateway) (summary audit.Summary) {
	t.Helper()
	if err := json.Unmarshal([]byte(g.Bot("audit", "verify", "--json").Expect(0).Stdout), &summary); err != nil {
		t.Fatal(err)
	}
	return summary
}

func tamperWith(t *testing.T, file, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite", file+"?_pragma=busy_timeout(10000)")
	if err == nil {
		defer db.Close()
		_, err = db.Exec(statement)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestAWeekOfDecisionsCanBeExported(t *testing.T) {
	t.Parallel()
	start := time.Now().Add(-time.Second)
	g, tg := bottest.StartTelegram(t, "")
	for name, button := range map[string]string{"allowed": "Allow once", "denied": "Deny"} {
		run := g.Bot("run", "--", "touch", name)
		tg.Press(tg.User(0), promptFor(t, tg, "touch "+name), button)
		run.Wait()
	}
	g.Bot("run", "--timeout", "1s", "--", "touch", "expired").Expect(75)
	run := g.Bot("run", "--", "touch", "cancelled")
	card := promptFor(t, tg, "touch cancelled")
	run.Signal(syscall.SIGINT)
	awaitEdit(t, tg, card, "ithdrawn")

	ended := exportedEvents(t, g, audit.Resolved, "--since", "7d", "--json")
	if len(ended) != 4 {
		t.Fatalf("exported %+v", ended)
	}
	person := approval.Actor{Channel: "telegram", User: tg.User(0)}
	who := map[approval.Status]approval.Actor{approval.Allowed: person, approval.Denied: person, approval.Cancelled: {Channel: "socket", User: "local"}}
	for _, e := range ended {
		var by approval.Actor
		if e.By != nil {
			by.Channel, by.User = e.By.Channel, e.By.User
		}
		if e.Command != "touch "+string(e.Status) || !strings.Contains(e.Rule, "touch") || by != who[e.Status] || e.At.Before(start) {
			t.Errorf("exported %+v by %+v", e, by)
		}
	}
	third := ended[2].At.Format(time.RFC3339Nano)
	if before, after := exportedEvents(t, g, audit.Resolved, "--until", third), exportedEvents(t, g, audit.Resolved, "--since", third); len(before) != 2 || len(after) != 2 {
		t.Errorf("%d ended before the third and %d from it on", len(before), len(after))
	}

	rows, err := csv.NewReader(strings.NewReader(g.Bot("audit", "export", "--format", "csv").Expect(0).Stdout)).ReadAll()
	if err != nil || !slices.ContainsFunc(rows, func(row []string) bool {
		return slices.Contains(row, "touch denied") && slices.Contains(row, "telegram:"+string(person.User))
	}) {
		t.Errorf("the CSV is %q, %v", rows, err)
	}
}

func TestOnlyAnAdminAddsARuleAndTheLogShowsBeforeAndAfter(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	g.BotWith([]string{"APPROVALBOT_OPERATOR_TOKEN=" + g.Token("--agent", "main")}, "allowlist", "add", "/usr/bin/rm").Expect(77)
	g.Operator("allowlist", "add", "/usr/bin/ls").Expect(0)
	added := exportedEvents(t, g, audit.GrantAdded)
	if len(added) != 1 || added[0].By.User != "admin" || added[0].Before != nil || !strings.Contains(string(added[0].After), "/usr/bin/ls") {
		t.Errorf("logged %+v", added)
	}

	g.Configure(`tools: {exec: {ask: "always"}}`)
	g.Process.Signal(syscall.SIGHUP)
	g.Process.AwaitStderr("config reloaded")
	changes := exportedEvents(t, g, audit.ConfigChanged)
	if last := changes[len(changes)-1]; last.Before == nil || strings.Contains(string(last.Before), `"always"`) || !strings.Contains(string(last.After), `"always"`) {
		t.Errorf("logged %s to %s", last.Before, last.After)
	}
}

func TestAuditVerifyFailsOnADeletedRow(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	g.Bot("run", "--", "touch", "x").Expect(77)
	head := verifiedLog(t, g).Head
	g.Token()
	g.Bot("audit", "verify", "--head", head+"\r\n").Expect(0, "intact")
	g.Bot("audit", "verify", "--head", strings.Repeat("0", 64)).Expect(1, "rewritten")
	g.Bot("audit", "verify", "--head", "").Expect(64, "64 hex digits")
	tamperWith(t, filepath.Join(g.StateDir, store.SQLiteFile), "DELETE FROM events WHERE seq = 2")
	g.Bot("audit", "verify").Expect(1, "entry 2 is missing")
}

func TestReadingAStoreNeverCreatesOne(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	for _, args := range [][]string{{"audit", "verify"}, {"audit", "export", "--format", "csv"}, {"backup", "copy.db"}} {
		if r := g.Bot(args...).Expect(1, "there is no store at", "--state-dir"); r.Stdout != "" {
			t.Errorf("%v printed %q", args, r.Stdout)
		}
	}
	if _, err := os.Stat(g.StateDir); err == nil || g.Exists("copy.db") {
		t.Error("something was created")
	}
	g.Bot("audit", "export", "--since", "01/02/2027").Expect(64, "2027-01-02")
	g.Bot("audit", "export", "--since", "1d", "--until", "7d").Expect(64, "earlier")
	g.Bot("audit", "export", "--format", "xml").Expect(64, "jsonl or csv")
}

func TestRetentionPrunesAtStartAndTheLogStillVerifies(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	g.Bot("run", "--", "touch", "ancient").Expect(77)
	g.Bot("history").Expect(0, "ancient")
	g.Process.Kill()
	g.Configure(`audit: {retention: "1ms"}`)
	g.Serve()
	for deadline := time.Now().Add(bottest.Patience); verifiedLog(t, g).Pruned == 0; {
		if time.Now().After(deadline) {
			t.Fatal("nothing was pruned")
		}
	}
	if left := g.Bot("history").Expect(0).Stdout + g.Bot("audit", "export").Expect(0, "log.pruned").Stdout; strings.Contains(left, "ancient") {
		t.Errorf("left %s", left)
	}
}
