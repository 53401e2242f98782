package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

func TestARestoreBringsBackNothingThatWasUsedOrTakenAway(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	ctx := t.Context()
	ask := func(command string) *client.Ticket {
		ticket, err := g.Admin.Ask(ctx, wire.Ask{Subject: approval.Subject{Kind: approval.Exec, Command: command}})
		if err != nil {
			t.Fatal(err)
		}
		return ticket
	}
	allowed, pending := ask("make deploy"), ask("make clean")
	g.Operator("approve", string(allowed.Approval.ID)).Expect(0)
	card := promptFor(t, tg, "make clean")
	kept, leaked := g.Token("--name", "kept"), g.Token("--name", "leaked")
	g.Operator("allowlist", "add", "/usr/bin/true").Expect(0)
	grant, err := g.Admin.AddGrant(ctx, approval.Grant{Pattern: "/usr/bin/touch"})
	if err != nil {
		t.Fatal(err)
	}

	g.Bot("backup", "copy.db").Expect(0)
	if info, err := os.Stat(g.Path("copy.db")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup is %v, %v", info, err)
	}
	if err := allowed.Await(ctx); err != nil {
		t.Fatal(err)
	}
	g.Operator("deny", string(pending.Approval.ID)).Expect(0)
	g.Operator("grants", "revoke", string(grant.ID)).Expect(0)
	g.Bot("token", "revoke", "leaked").Expect(0)
	head := verifiedLog(t, g).Head

	g.Bot("restore", "copy.db").Expect(1, "already running")
	g.Process.Kill()
	var result struct {
		Cancelled, Revoked int
		Kept               string
	}
	if err := json.Unmarshal([]byte(g.Bot("restore", "copy.db", "--json").Expect(0).Stdout), &result); err != nil || result.Cancelled != 1 || result.Revoked != 2 {
		t.Fatalf("restored %+v, %v", result, err)
	}
	g.Bot("audit", "verify", "--state-dir", result.Kept, "--head", head).Expect(0)
	g.Bot("audit", "verify", "--head", head).Expect(1, "restored")
	g.Serve()

	g.Bot("run", "--", "/usr/bin/true").Expect(77, "frozen", "restored")
	g.BotWith([]string{"APPROVALBOT_OPERATOR_TOKEN=" + leaked}, "unfreeze").Expect(77, "revoked")
	g.BotWith([]string{"APPROVALBOT_OPERATOR_TOKEN=" + kept}, "unfreeze").Expect(0)
	g.Bot("run", "--", "/usr/bin/true").Expect(0)
	if rules := g.Operator("allowlist", "list").Expect(0).Stdout; strings.Contains(rules, "touch") {
		t.Errorf("the revoked rule is back:\n%s", rules)
	}
	if err := allowed.Await(ctx); fault.CodeOf(err) != fault.Conflict {
		t.Errorf("a second redemption: %v", err)
	}
	g.Operator("show", string(pending.Approval.ID), "--json").Expect(0, `"cancelled"`, "restored")
	if answer := tg.Press(tg.User(0), card, "Allow once").AwaitAnswer(t); !strings.Contains(answer, "Already") {
		t.Errorf("a tap on the old card was told %q", answer)
	}
	fresh := ask("make deploy")
	g.Operator("approve", string(fresh.Approval.ID)).Expect(0)
	if err := fresh.Await(ctx); err != nil {
		t.Errorf("a new allowance: %v", err)
	}
	verifiedLog(t, g)
}

func TestABadBackupOrNameLeavesEverythingAsItWas(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	g.Token()
	head, live := verifiedLog(t, g).Head, filepath.Join(g.StateDir, store.SQLiteFile)
	for _, name := range []string{"newer", "altered", "cut"} {
		g.Bot("backup", name).Expect(0)
	}
	tamperWith(t, g.Path("newer"), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1)")
	tamperWith(t, g.Path("altered"), "UPDATE events SET at = 0")
	if err := os.Truncate(g.Path("cut"), 20_000); err != nil {
		t.Fatal(err)
	}
	g.Write("notes", "not a database, and precious")
	g.Write("empty", "")
	for file, want := range map[string]string{
		"newer": "format 999", "altered": "damaged", "cut": "malformed", "notes": "no approvalbot store", "empty": "no approvalbot store", "absent": "no store at",
	} {
		g.Bot("restore", file).Expect(1, want)
	}
	g.Bot("restore", live).Expect(64, "the store itself")
	g.Bot("backup", "notes").Expect(64, "--force")
	g.Bot("backup", "--force", live).Expect(64, "the store itself")
	g.Bot("backup", "--force", g.Work).Expect(64, "plain file")
	g.Bot("backup", "nowhere/copy").Expect(64, "folder that exists")

	if notes, _ := os.ReadFile(g.Path("notes")); verifiedLog(t, g).Head != head || !strings.Contains(string(notes), "precious") {
		t.Error("something changed")
	}
	g.Bot("backup", "--force", "notes").Expect(0)
	if files, _ := os.ReadDir(g.Work); len(files) != 5 {
		t.Errorf("left behind: %v", files)
	}
}

func TestABackupRestoresOverADamagedStoreAndOntoANewMachine(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	g.Token("--name", "laptop")
	const name = "odd ?#%20 'name.db"
	g.Bot("backup", name).Expect(0)
	g.Write(filepath.Join(g.StateDir, store.SQLiteFile), strings.Repeat("rubble", 1000))
	g.Bot("restore", name).Expect(0, "cannot say all that was revoked", "The old store is in")
	g.Bot("token", "list").Expect(0, "laptop")

	other := bottest.New(t, "")
	other.Bot("restore", g.Path(name)).Expect(0)
	other.Bot("token", "list").Expect(0, "laptop")
}

func TestARestoreBringsBackNoIdentityOfSomebodyWhoWasRemovedAndInvitedAgain(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	impostor := teammate{g, t, tg, tg.User(1)}
	impostor.says(strings.TrimSpace(g.Bot("invite", "alice").Expect(0).Stdout))
	impostor.gets("you are alice")
	g.Bot("backup", "copy.db").Expect(0)
	g.Bot("people", "remove", "alice").Expect(0)
	g.Bot("invite", "alice").Expect(0)

	g.Process.Kill()
	g.Bot("restore", "copy.db").Expect(0)
	if people := g.Bot("people", "list").Expect(0, "alice", "member").Stdout; strings.Contains(people, string(impostor.user)) {
		t.Errorf("the link is back:\n%s", people)
	}
}
