package route_test

import (
	"strings"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
)

const namedTeam = `
	channels: {strict: {execApprovals: {approvers: ["boss"]}}, phone: {}},
	people: {al: ["strict:al", "phone:al2"], cy: ["strict:cy"], di: ["strict:di"], ed: ["strict:ed"], new: []},
	groups: {sre: ["cy", "di", "ed"]},
	approvals: {
		exec: {enabled: true, mode: "targets", targets: [{channel: "strict", to: "#ops"}]},
		defaultApprovers: ["requester"],
		rules: [
			{name: "prod", approvers: ["sre"], quorum: 2, barRequester: true},
			{name: "own", approvers: ["requester"]},
			{name: "cover", escalate: {after: "5m", to: ["ed"]}},
		],
	},`

func named(cfg *config.Config, requester approval.Person, rules string) *approval.Record {
	rec := request(approval.Exec, "strict boss")
	rec.RequestedBy, rec.CreatedAt = requester, now
	rec.Terms = route.Terms(cfg, strings.Fields(rules), rec)
	return rec
}

func TestNamedApproversAloneAreAskedAndMayAnswer(t *testing.T) {
	cfg := load(t, namedTeam)
	for _, c := range []struct {
		requester   approval.Person
		rules, want string
	}{
		{"al", "", "card phone al2, card strict al"},
		{"al", "cover", "card phone al2, card strict al, card strict ed +5m0s"},
		{"al", "prod", "card strict cy, card strict di, card strict ed"},
		{"cy", "prod", "card strict di, card strict ed"},
		{"cy", "own cover", "card strict cy"},
		{"cy", "prod own", "card strict cy, card strict di, card strict ed"},
		{"new", "", ""},
		{"", "", ""},
	} {
		rec := named(cfg, c.requester, c.rules)
		plan := route.Prompts(cfg, rec, up)
		if got := describe(plan); got != c.want {
			t.Errorf("%s under %q: got %q, want %q", c.requester, c.rules, got, c.want)
		}
		if answerers := route.Answerers(cfg, rec); len(answerers) != len(plan.Prompts) {
			t.Errorf("%s under %q: %d are asked, and these may answer: %+v", c.requester, c.rules, len(plan.Prompts), answerers)
		}
	}
}

func TestEveryMatchingRuleMustBeSatisfied(t *testing.T) {
	rec := named(load(t, namedTeam), "cy", "prod own")
	for _, step := range [][2]string{{"cy", "di, ed"}, {"di", "ed"}, {"ed", ""}} {
		rec.Votes = append(rec.Votes, approval.Vote{By: approval.Actor{Person: approval.Person(step[0])}})
		if got := rec.Awaits(); got != step[1] || rec.Terms.MetBy(rec.Votes) != (got == "") {
			t.Errorf("after %s it awaits %q, want %q", step[0], got, step[1])
		}
	}
	if rec.Terms.MetBy(rec.Votes[1:]) {
		t.Error("two SREs met the terms without the requester")
	}
}

func TestARemovedPersonCountsInNoListOfTheFile(t *testing.T) {
	link := config.Link{Identity: config.Identity{Channel: "strict", User: "boss"}}
	cfg := load(t, namedTeam).WithMembers([]config.Member{{Name: "di", Removed: true}, {Name: "boss", Links: []config.Link{link}, Removed: true}})
	if why := named(cfg, "cy", "prod").Terms.Impossible(); !strings.Contains(why, `"prod" needs 2 people, and only ed`) {
		t.Errorf("with one SRE left: %q", why)
	}
	if got := describe(route.Prompts(cfg, request(approval.Exec, ""), up)); got != "card strict #ops" {
		t.Errorf("with the channel's approver removed: %q", got)
	}
	for _, user := range []approval.UserID{"di", "boss"} {
		if route.Authorized(cfg, chat.Account{Channel: "strict", ID: approval.DefaultAccount}, chat.Sender{ID: user}) {
			t.Errorf("%s is still authorized", user)
		}
	}
}
