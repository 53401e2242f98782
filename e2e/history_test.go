package e2e

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"approvalbot/core/client"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

func TestHistoryFindsGrantsAndUnaskedCallsOfThoseWhoMaySeeThem(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `people: {alice: ["telegram:1"], bob: ["telegram:2"]}, approvals: {defaultApprovers: ["requester"]},
		tools: {exec: {preset: "coding", denylist: [{pattern: "rm"}]}}`)
	as := func(scope, person string) []string {
		token := g.Token("--scope", scope, "--person", person)
		if scope == "request" {
			return []string{"APPROVALBOT_URL=" + g.URL, "APPROVALBOT_TOKEN=" + token}
		}
		return []string{client.OperatorTokenEnv + "=" + token}
	}
	aliceAgent, bobAgent, alice := as("request", "alice"), as("request", "bob"), as("approve", "alice")
	g.BotWith(aliceAgent, "run", "--session", "task", "--", "ls", "-l").Expect(0)
	g.BotWith(aliceAgent, "run", "--", "rm", "notes").Expect(77)
	g.BotWith(bobAgent, "run", "--", "ls", "-a").Expect(0)

	unasked := func(env []string, flags ...string) (commands string) {
		t.Helper()
		var calls []wire.UnaskedCall
		out := g.BotWith(env, append([]string{"history", "--unasked", "--json"}, flags...)...).Expect(0).Stdout
		mustSucceed(t, json.Unmarshal([]byte(out), &calls))
		for _, call := range calls {
			commands += call.Command + ";"
		}
		return commands
	}
	admin := []string{client.OperatorTokenEnv + "=" + bottest.AdminToken}
	for _, c := range []struct {
		env, flags []string
		want       string
	}{
		{admin, nil, "ls -a;rm notes;ls -l;"},
		{admin, []string{"--limit", "1", "--search", "LS "}, "ls -a;"},
		{admin, []string{"--status", "denied", "--since", "1h"}, "rm notes;"},
		{admin, []string{"--session", "unknown"}, ""},
		{alice, nil, "rm notes;ls -l;"},
		{bobAgent, nil, "ls -a;"},
		{nil, nil, ""},
	} {
		if got := unasked(c.env, c.flags...); got != c.want {
			t.Errorf("%v %v: got %q, want %q", c.env, c.flags, got, c.want)
		}
	}
	g.Operator("history", "--unasked").Expect(0, "denied", "rm notes", "denylist")
	g.Operator("history", "--unasked", "--status", "expired").Expect(64, "allowed or denied")
}

func TestHistoryFindsWhatAGrantCameFromAndWhatItAllowed(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	run := g.Bot("run", "--session", "task", "--", "touch", "made")
	id := string(desk.Next().ID)
	g.Operator("approve", id, "allow-always").Expect(0)
	run.Expect(0)
	g.Bot("run", "--session", "task", "--", "touch", "made").Expect(0)
	grant := regexp.MustCompile(`g-\w+`).FindString(g.Operator("grants", "list").Expect(0, "g-").Stdout)
	g.Operator("grants", "revoke", grant).Expect(0)
	g.Operator("history", "--search", grant).Expect(0, id)
	g.Operator("history", "--search", grant, "--unasked").Expect(0, "touch made")

	g.Bot("run", "--session", "other", "--timeout", "1ms", "--", "touch", "elsewhere").Expect(75)
	sessions, err := g.Admin.Sessions(t.Context(), wire.Paging{})
	mustSucceed(t, err)
	for _, session := range sessions.Items {
		asked := g.Operator("history", "--session", string(session.ID)).Expect(0).Stdout
		unasked := g.Operator("history", "--session", string(session.ID), "--unasked").Expect(0).Stdout
		isTask := session.Key == "task"
		if strings.Contains(asked, "made") != isTask || strings.Contains(asked, "elsewhere") == isTask || strings.Contains(unasked, "made") != isTask {
			t.Errorf("session %s has\n%s%s", session.Key, asked, unasked)
		}
	}
	if len(sessions.Items) != 2 {
		t.Errorf("%d sessions", len(sessions.Items))
	}
}
