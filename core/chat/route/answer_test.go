package route_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
)

const team = `
	commands: {ownerAllowFrom: ["phone:owner", "strict:other", "strict:owner", "spaces:unset"], allowFrom: {phone: ["cmd"]}},
	people: {lead: ["strict:a", "phone:a"], backup: ["strict:backup", "phone:backup", "spaces:backup"]},
	approvals: {
		exec: {targets: [{channel: "work", to: "#ops", threadId: 1}]},
		rules: [
			{name: "push", match: {command: "^git push"}, quorum: 2},
			{name: "ci", match: {agents: ["ci"]}, barRequester: true, quorum: 3, escalate: {after: "5m", to: ["lead"]}},
			{name: "slow", match: {kind: "exec"}, escalate: {after: "2m", to: ["backup", "lead"]}},
			{name: "deploy", match: {kind: "plugin", command: "^deploy$"}, quorum: 2},
		],
	},
	channels: {
		strict: {allowFrom: ["cmd"], execApprovals: {approvers: ["a"]}, accounts: {default: {}, ops: {execApprovals: {approvers: ["b"], enabled: false}}}},
		work: {allowFrom: ["cmd", "*"], execApprovals: {approvers: ["a"]}},
		phone: {allowFrom: ["a"]},
	}`

func place(t *testing.T, cfg *config.Config, text string) chat.Place {
	t.Helper()
	p, err := route.Resolve(cfg, *origin(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// sender reads "id" or "id=alias".
func sender(text string) chat.Sender {
	id, alias, _ := strings.Cut(text, "=")
	return chat.Sender{ID: approval.UserID(id), Aliases: []approval.UserID{approval.UserID(alias)}}
}

func TestWhoMayAnswer(t *testing.T) {
	cfg := load(t, team)
	for _, c := range []struct {
		name            string
		kind            approval.Kind
		origin, in, who string
		tap, typed      bool
	}{
		{"an approver, in any chat", approval.Exec, "", "strict #any", "a", true, true},
		{"an approver, with native delivery off", approval.Exec, "", "strict:ops b", "b", true, true},
		{"another account's approver", approval.Exec, "", "strict:ops a", "a", false, false},
		{"an approver's alias", approval.Exec, "", "phone uuid", "uuid=a", true, true},
		{"an owner, where approvers are named", approval.Exec, "", "strict owner", "owner", false, false},
		{"being the origin grants nothing", approval.Exec, "work z", "work z", "z", false, false},
		{"a wildcard admits nobody", approval.Plugin, "work #g", "work #g", "*", false, false},
		{"a commander, where only approvers type", approval.Exec, "strict #g", "strict #g", "cmd", false, false},
		{"a commander, in the request's chat", approval.Exec, "work #g 7", "work #g", "cmd", false, true},
		{"a commander, in another chat", approval.Exec, "work #g", "work #ops", "cmd", false, false},
		{"a commander, with no origin", approval.Exec, "", "work cmd", "cmd", false, false},
		{"a commander, on another channel", approval.Exec, "phone #g", "work #g", "cmd", false, false},
		{"a commander, in a native direct chat", approval.Exec, "work cmd", "work cmd", "cmd", false, false},
		{"commands.allowFrom, in a direct chat", approval.Exec, "phone cmd", "phone uuid", "uuid=cmd", false, true},
		{"a commander, for another's direct chat", approval.Exec, "phone a", "phone cmd", "cmd", false, false},
		{"a plugin approver", approval.Plugin, "", "work cmd", "cmd", true, true},
		{"an exec approver, for a plugin request", approval.Plugin, "work #g", "work #g", "a", false, false},
	} {
		in := place(t, cfg, c.in)
		for input, want := range map[chat.Input]bool{chat.Press{}: c.tap, chat.Reaction{}: c.tap, chat.Text{}: c.typed} {
			ev := chat.Event{From: sender(c.who), In: in.Address, Input: input}
			if got, why := route.MayAnswer(cfg, request(c.kind, c.origin), in.Account, ev, now); got != want || why == "" {
				t.Errorf("%s, by %T: %v (%s)", c.name, input, got, why)
			}
		}
	}
}

func TestARetiredAccountBorrowsNoApprovers(t *testing.T) {
	cfg := load(t, "channels: {strict: {accounts: {ops: {execApprovals: {approvers: ['a']}}}}}")
	ev := chat.Event{From: sender("a"), Input: chat.Press{}}
	if ok, _ := route.MayAnswer(cfg, request(approval.Exec, ""), chat.Account{Channel: "strict", ID: "default"}, ev, now); ok {
		t.Error("an account that is not configured took an answer")
	}
}

func TestBackupsAreAskedAndMayAnswerOnlyAfterTheDelay(t *testing.T) {
	cfg, rec := load(t, team), request(approval.Exec, "strict backup")
	rec.Terms = route.Terms(cfg, []string{"slow"}, &approval.Record{CreatedAt: now})
	const want = "card strict a, card work a, card strict backup +2m0s, card phone a +2m0s, card phone backup +2m0s"
	if got := describe(route.Prompts(cfg, rec, up)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	in := place(t, cfg, "phone backup")
	for wait, want := range map[time.Duration]bool{2*time.Minute - 1: false, 2 * time.Minute: true} {
		ev := chat.Event{From: sender("backup"), In: in.Address, Input: chat.Reaction{}}
		if got, why := route.MayAnswer(cfg, rec, in.Account, ev, now.Add(wait)); got != want {
			t.Errorf("after %s: %v (%s)", wait, got, why)
		}
	}
}

func TestAnswerersSayWhoHowAndWhen(t *testing.T) {
	cfg, rec := load(t, team), request(approval.Exec, "phone #g")
	rec.Terms = &approval.Terms{Backups: []approval.Person{"backup"}, EscalateAt: now}
	var got []string
	for _, a := range route.Answerers(cfg, rec) {
		if a.Channel == "phone" {
			got = append(got, fmt.Sprint(a.User, " ", a.TypedOnly, a.NotBefore.Equal(now)))
		}
	}
	if want := "a false false, backup false true, cmd true false"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMatchingRulesCombineStrictly(t *testing.T) {
	cfg := load(t, team)
	for want, matching := range map[string]string{
		"slow 0 false [backup lead]": "slow", "push, slow 2 false [backup lead]": "push slow",
		"push, ci, slow 3 true [backup lead]": "push ci slow", "deploy 2 false []": "deploy", "none": "",
	} {
		got := "none"
		terms := route.Terms(cfg, strings.Fields(matching), &approval.Record{CreatedAt: now})
		if terms != nil {
			got = fmt.Sprint(terms.Rule, " ", terms.Quorum, terms.BarRequester, terms.Backups)
		}
		if got != want || strings.Contains(matching, "ci") && terms.EscalateAt.Sub(now) != 5*time.Minute {
			t.Errorf("got %q (%+v), want %q", got, terms, want)
		}
	}
}

func TestOnlyAuthorizedPeopleAndTargetsAreKnown(t *testing.T) {
	cfg := load(t, team)
	for text, want := range map[string]bool{
		"strict a": true, "strict owner": true, "strict cmd": true, "phone cmd": true, "work #ops": true, "work #ops 2": true,
		"strict b": false, "work owner": false, "work z": false, "work #g": false, "phone #ops": false,
	} {
		if got := route.Known(cfg, place(t, cfg, text)); got != want {
			t.Errorf("Known(%s) = %v", text, got)
		}
	}
}

func TestABadOriginSaysWhatIsWrong(t *testing.T) {
	cfg := load(t, team)
	for text, want := range map[string]string{"text a": "not set up", "strict:x a": "accountId", "strict": `"to"`, "strict @a": "not a user id"} {
		if _, err := route.Resolve(cfg, *origin(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Resolve(%s) = %v, want %q", text, err, want)
		}
	}
}

func TestOnePersonIsOneActorUnderAnyAlias(t *testing.T) {
	cfg := load(t, team)
	for who, want := range map[string]string{"a": "a lead", "uuid=a": "a lead", "uuid=cmd": "cmd ", "z=y": "z "} {
		if a := route.Actor(cfg, place(t, cfg, "phone a").Account, sender(who)); string(a.User)+" "+string(a.Person) != want {
			t.Errorf("Actor(%s) = %+v, want %q", who, a, want)
		}
	}
}

func TestOwnersAreTriedOnTheSameAccountFirst(t *testing.T) {
	cfg := load(t, team)
	for from, want := range map[string]string{
		"strict #g":     "strict owner, strict other, phone owner",
		"strict:ops #g": "strict:ops owner, strict:ops other, phone owner, strict other, strict owner",
		"work #g":       "phone owner, strict other, strict owner",
	} {
		var got []string
		for _, p := range route.OwnerPlaces(cfg, place(t, cfg, from).Account, "owner") {
			got = append(got, name(p))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("from %s: %q, want %q", from, got, want)
		}
	}
}

func TestRecipientsAreEachApproverAndEnabledTargetOnce(t *testing.T) {
	cfg := load(t, `channels: {work: {allowFrom: ["a", "p"], execApprovals: {approvers: ["a"]}}, phone: {}}, approvals: {
		exec: {enabled: true, mode: "targets", targets: [{channel: "work", to: "a"}, {channel: "work", to: "#ops"}, {channel: "phone", to: "#g"}]},
		plugin: {targets: [{channel: "work", to: "#off"}]}}`)
	want := []chat.Address{{User: "a"}, {Room: "#ops"}, {User: "p"}}
	if got := route.Recipients(cfg, cfg.Account("work", "")); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
