package card_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/mask"
	_ "approvalbot/internal/seeded"
)

var (
	// asked is in the future, so that all of a request's life is always left.
	asked   = time.Date(2100, 1, 2, 14, 0, 0, 0, time.UTC)
	lead    = approval.Actor{Channel: "chat", User: "42", Name: "lead"}
	second  = approval.Actor{Channel: "chat", User: "43", Name: "lead", Person: "oncall"}
	buttons = chat.Traits{Buttons: true, MaxText: 2000}
	thumbs  = chat.Traits{MaxText: 2000, CommandPrefix: "!", Reactions: map[approval.Decision]string{
		approval.AllowOnce: "👍", approval.AllowAlways: "♾️", approval.Deny: "👎",
	}}
)

func pending() *approval.Record {
	return &approval.Record{
		ID: "7kq2m9xa", Status: approval.Pending, CreatedAt: asked, ExpiresAt: asked.Add(30 * time.Minute),
		Subject: approval.Subject{
			Kind: approval.Exec, Command: "npm test -- a", Cwd: "/src/api/web", Project: "/src/api",
			Agent: "claude", Host: "laptop", Env: map[string]string{"CI": "1"},
		},
		Why: "npm is not on the allowlist", Warnings: []string{"the code is not pinned"}, AllowedDecisions: approval.Decisions,
		Offers: []approval.Offer{
			{Scope: approval.Exact, Summary: "`npm test -- a` here"}, {Scope: approval.Prefix, Summary: "`npm test …` here"},
		},
		Suggested: &approval.GrantTerms{Scope: approval.Prefix, For: approval.Duration(time.Hour)},
	}
}

func end(rec *approval.Record, status approval.Status, cause approval.Cause) *approval.Record {
	rec.Status, rec.Cause, rec.Reason, rec.ResolvedAt = status, cause, string(cause), asked.Add(2*time.Minute)
	if cause == approval.ByUser {
		rec.ResolvedBy = &lead
	}
	return rec
}

func render(rec *approval.Record, style approval.Style, traits chat.Traits) []chat.Message {
	return card.Prompt(rec, style, traits, func(c card.Choice) chat.Token { return chat.Token(fmt.Sprint(int(c))) })
}

func shows(t *testing.T, text string, wanted, unwanted []string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	for _, not := range unwanted {
		if strings.Contains(text, not) {
			t.Errorf("%q in:\n%s", not, text)
		}
	}
}

func TestACardSaysWhoWantsWhatAndHowToAnswer(t *testing.T) {
	rec := pending()
	want := []chat.Message{{
		Approval: rec,
		Blocks: []chat.Block{
			{Text: "Approval needed: claude · laptop · /src/api"},
			{Text: "Command:"},
			{Text: "npm test -- a", Code: true},
			{Text: "Folder: /src/api/web\nEnvironment:"},
			{Text: "CI=1", Code: true},
			{Text: "Why ask: npm is not on the allowlist\nWarning: the code is not pinned\nCan be allowed for 1 hour: `npm test …` here\n" +
				"Always covers: `npm test -- a` here\nA reply to this card denies it, and the agent gets your words.\nOr type:"},
			{Text: "/approve 7kq2m9xa allow-once", Code: true},
			{Text: "Expires in 30 minutes"},
		},
		Actions: []chat.Action{
			{Decision: approval.AllowOnce, Label: "Allow once", Token: "1"},
			{Decision: approval.AllowAlways, Label: "Allow `npm test …` here for 1 hour", Token: "4"},
			{Decision: approval.AllowAlways, Label: "Allow always", Token: "2"},
			{Decision: approval.Deny, Label: "Deny", Token: "3"},
		},
	}}
	if got := render(rec, approval.Card, buttons); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestACardLeadsWithWhatIsAtStake(t *testing.T) {
	rec := pending()
	rec.Command, rec.Cwd, rec.Env, rec.Warnings = "git push --force origin main", rec.Project, nil, nil
	rec.Stakes, rec.Irreversible = []string{"Overwrites main on origin", "Sends commits off this machine"}, true
	rec.Why, rec.AllowedDecisions = rec.Stakes[0], []approval.Decision{approval.AllowOnce, approval.Deny}
	rec.Context = approval.Context{Intent: "Push the fix", Task: "Fix the\nlogin bug", Title: "Login", Branch: "main", Subagent: "Explore", Mode: "default"}
	const want = `Approval needed: Overwrites main on origin (claude · laptop · /src/api)
Also: Sends commits off this machine
This cannot be undone.
Command:
git push --force origin main
The agent claims: Push the fix
Task: Fix the login bug
Session: Login · branch main · sub-agent Explore
A reply to this card denies it, and the agent gets your words.
Or type:
/approve 7kq2m9xa allow-once
Expires in 30 minutes`
	if got := render(rec, approval.Card, buttons)[0].Text(); got != want {
		t.Errorf("got:\n%s", got)
	}
	shows(t, card.Text(rec), strings.Split(want, "\n")[:8], nil)
	shows(t, render(rec, approval.Fallback, buttons)[0].Text(), nil, []string{"main", "Login"})
}

func TestTimesAreTheReadersWhereThePlatformKnowsThem(t *testing.T) {
	rec, traits := pending(), chat.Traits{Buttons: true, LocalTime: true}
	if m := render(rec, approval.Card, traits)[0]; *m.Time != (chat.Time{Label: "Expires", At: rec.ExpiresAt}) || strings.Contains(m.Text(), "Expires") {
		t.Errorf("got %+v", m)
	}
	rec.CreatedAt, rec.ExpiresAt = time.Now().Add(-time.Hour), time.Now().Add(3*time.Hour)
	shows(t, render(rec, approval.Card, buttons)[0].Text(), []string{"Expires in 3 hours"}, []string{"UTC"})
}

func edit(diff string) *approval.Record {
	rec := pending()
	rec.Subject = approval.Subject{Kind: approval.Plugin, Title: "Edit main.go", Tool: "Edit", Severity: approval.Warning, Detail: diff}
	rec.Offers = []approval.Offer{{Scope: approval.Tool, Summary: "edits in /src/api", Session: true}}
	rec.Suggested = &approval.GrantTerms{Scope: approval.Tool, Session: true}
	return rec
}

func TestACardForAnEditOffersTheSessionAndShowsIndentation(t *testing.T) {
	for _, traits := range []chat.Traits{buttons, thumbs} {
		m := render(edit("--- a\n+++ b\n@@ -7,2 +7,2 @@\n \tif ok {\n-\t\treturn\ta\n+\t\treturn b"), approval.Card, traits)[0]
		shows(t, m.Text(), []string{"Change (+1 −1 lines):", "\n     if ok {\n-        return\\ta\n+        return b"}, []string{"Always", "Allow always", "Tool:", "Severity"})
		if len(m.Actions) != 3 || m.Actions[1].Label != "Allow edits in /src/api in this session" {
			t.Errorf("the actions are %v", m.Actions)
		}
	}
}

func TestALongDiffIsSummedUpAndAttached(t *testing.T) {
	diff := "--- a\n+++ b\n@@ -1 +1,300 @@\n-old\n" + strings.Repeat("+new line\n", 299) + "@@ -9 +309 @@\n+last\u202e"
	traits := buttons
	traits.MaxFile = 1 << 20
	messages := render(edit(diff), approval.Card, traits)
	if len(messages) != 2 || messages[0].File.Text != mask.Visible(diff) || messages[1].Approval == nil {
		t.Fatalf("got %+v", messages)
	}
	shows(t, messages[1].Text(), []string{"Change (+300 −1 lines in 2 places), shortened", "-old"}, []string{"+last"})

	traits.MaxFile = len(diff) // which the escape takes it past
	for _, m := range render(edit(diff), approval.Card, traits) {
		if m.File != nil {
			t.Errorf("a file of %d bytes was attached", len(m.File.Text))
		}
	}
}

func TestTheFirstLineTellsProjectsApart(t *testing.T) {
	rec := pending()
	rec.Project = "/home/dev/" + strings.Repeat("nested/", 9) + "billing"
	shows(t, render(rec, approval.Card, buttons)[0].Blocks[0].Text, []string{"claude · laptop · …/nested/", "/billing"}, []string{"\n"})
}

func TestOnlyOfferedDecisionsAreShown(t *testing.T) {
	rec := pending()
	rec.AllowedDecisions = []approval.Decision{approval.Deny, approval.AllowOnce}
	for _, traits := range []chat.Traits{buttons, thumbs} {
		m := render(rec, approval.Card, traits)[0]
		shows(t, m.Text()+fmt.Sprint(m.Actions), []string{"Allow once", "Deny"}, []string{"lways", "hour", "♾"})
	}
}

func TestEachStyleOffersWhatWorksThere(t *testing.T) {
	const timed = "approve 7kq2m9xa allow-always --scope prefix --for 1h"
	reacting, plain := render(pending(), approval.Card, thumbs)[0], render(pending(), approval.Plain, thumbs)[0]
	shows(t, reacting.Text(), []string{"👍 Allow once, ♾️ Allow always, 👎 Deny", "!" + timed}, []string{"/approve"})
	shows(t, plain.Text(), []string{"npm test -- a", timed}, []string{"👍"})

	fallback := render(pending(), approval.Fallback, buttons)[0]
	shows(t, fallback.Text(), []string{"/approve 7kq2m9xa allow-once"}, []string{"npm"})
	if len(reacting.Actions) != 3 || len(plain.Actions)+len(fallback.Actions) > 0 || fallback.Approval != nil {
		t.Errorf("reacting %v, plain %v, fallback %+v", reacting.Actions, plain.Actions, fallback)
	}
	ended := end(pending(), approval.Allowed, approval.ByUser)
	ended.Decision, ended.Granted = approval.AllowAlways, &approval.GrantTerms{}
	shows(t, render(ended, approval.Fallback, buttons)[0].Text()+card.Closing(ended, approval.Fallback).Text(), []string{"7kq2m9xa: Allowed always by"}, []string{"npm"})
}

func TestALongLabelKeepsItsLifetime(t *testing.T) {
	rec := pending()
	rec.Offers[1].Summary = strings.Repeat("é", 200)
	if label := card.AllowTimed.Label(rec); utf8.RuneCountInString(label) != 64 || !strings.HasSuffix(label, "… for 1 hour") {
		t.Errorf("got %q", label)
	}
}

func TestAnEndedCardSaysHowByWhomAndWhen(t *testing.T) {
	type record = *approval.Record
	for want, change := range map[string]func(record){
		"Allowed once by lead (chat:42) after 2 minutes":                   func(r record) { end(r, approval.Allowed, approval.ByUser) },
		`Denied by lead (chat:42) after 2 minutes. Reason: use\nstaging`:   func(r record) { end(r, approval.Denied, approval.ByUser).Reason = "use\nstaging" },
		"The request expired after 2 minutes with no decision":             func(r record) { end(r, approval.Expired, approval.Timeout) },
		"Closed after 2 minutes: answered at the terminal":                 func(r record) { end(r, approval.Cancelled, approval.AtTerminal) },
		"Withdrawn by the requester after 2 minutes":                       func(r record) { end(r, approval.Cancelled, approval.Withdrawn) },
		"Denied by askFallback: there was nobody to ask":                   func(r record) { end(r, approval.Denied, approval.NoRoute) },
		"Denied: approvals are frozen":                                     func(r record) { end(r, approval.Denied, approval.Frozen) },
		"Denied: the same request was just denied":                         func(r record) { end(r, approval.Denied, approval.Repeated) },
		"Allowed by policy":                                                func(r record) { end(r, approval.Allowed, approval.ByPolicy).ResolvedAt = asked.AddDate(0, 0, 1) },
		"Cancelled after 2 minutes: the prompt could not be delivered (x)": func(r record) { end(r, approval.Cancelled, approval.Undeliverable).Problem = "x" },
		"Allowed once by lead (chat:42), oncall (chat:43) after 2 minutes": func(r record) {
			end(r, approval.Allowed, approval.ByUser).Votes = []approval.Vote{{By: lead}, {By: second}}
		},
		"Allowed for 1 hour by lead (chat:42) after 2 minutes; covers `npm test …` here": func(r record) {
			end(r, approval.Allowed, approval.ByUser).Decision, r.Granted = approval.AllowAlways, r.Suggested
		},
	} {
		rec := pending()
		change(rec)
		m := render(rec, approval.Card, buttons)[0]
		if got := wording.Outcome(rec); got != want || len(m.Actions) > 0 {
			t.Errorf("got %q with actions %v, want %q", got, m.Actions, want)
		}
		for _, text := range []string{m.Text(), card.Text(rec)} {
			shows(t, text, []string{want, "npm test -- a", "7kq2m9xa"}, []string{"/approve", "Expires", "Approval needed"})
		}
	}
}

func TestACardCountsVotes(t *testing.T) {
	rec := pending()
	rec.Terms, rec.Votes = &approval.Terms{Rule: "push", Quorum: 3, BarRequester: true}, []approval.Vote{{By: lead}}
	shows(t, render(rec, approval.Card, buttons)[0].Text(), []string{"Rule: push (the requester may not", "1 of 3 approvals (lead (chat:42)); waiting for 2 more"}, nil)
}

func TestNoFieldCanForgeALine(t *testing.T) {
	const evil = "x\nFORGED\u202e\x1b"
	rec := pending()
	rec.Subject = approval.Subject{
		Kind: approval.Plugin, Title: evil, Description: evil, Tool: evil, PluginID: evil, Severity: evil, Detail: evil,
		Context: approval.Context{Intent: evil, Task: evil, Title: evil, Branch: evil, Subagent: evil, Mode: evil},
		Command: evil, Cwd: evil, Env: map[string]string{evil: evil}, Agent: evil, Host: evil, Project: evil,
	}
	rec.ID, rec.Why, rec.Warnings, rec.RequestedBy, rec.Offers[0].Summary, rec.Offers[1].Summary = evil, evil, []string{evil}, evil, evil, evil
	rec.Stakes = []string{evil, evil}
	rec.Terms, rec.Votes = &approval.Terms{Rule: evil, Quorum: 2}, []approval.Vote{{By: approval.Actor{Name: evil, User: evil}}}
	texts := []string{card.Text(rec), card.AllowTimed.Label(rec)}
	for _, b := range render(rec, approval.Plain, chat.Traits{MaxText: 9000})[0].Blocks {
		if !b.Code {
			texts = append(texts, b.Text)
		}
	}
	shows(t, strings.Join(texts, "\n"), []string{`Action: x\nFORGED\u{202E}\x1B`, "Detail (2 lines):"}, []string{"\nFORGED", "\u202e", "\x1b"})
}

func drawTraits(t *rapid.T) chat.Traits {
	traits := rapid.SampledFrom([]chat.Traits{buttons, thumbs}).Draw(t, "traits")
	traits.MaxText = rapid.IntRange(700, 5000).Draw(t, "MaxText")
	traits.Measure = rapid.SampledFrom([]func(string) int{
		func(s string) int { return len(s) },
		utf8.RuneCountInString,
		func(s string) int { return len(s) + 4*strings.Count(s, "&") + 14*strings.Count(s, "\n") },
	}).Draw(t, "Measure")
	return traits
}

func drawText(t *rapid.T) (text string) {
	for range rapid.IntRange(0, 3).Draw(t, "runs") {
		unit := rapid.SampledFrom([]string{"a", " ", "\n", "&", "🙂", "\u202e", "\xff", "echo b\n"}).Draw(t, "unit")
		text += strings.Repeat(unit, rapid.IntRange(1, 1500).Draw(t, "count"))
	}
	return text
}

// code checks that each message fits, and joins their code blocks.
func code(t *rapid.T, messages []chat.Message, traits chat.Traits) (joined string) {
	for _, m := range messages {
		cost := 0
		for _, b := range m.Blocks {
			cost += traits.Measure(b.Text) + chat.BlockCost
			if b.Text == "" || !utf8.ValidString(b.Text) || strings.ContainsFunc(b.Text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
				t.Fatalf("bad block %q", b.Text)
			}
			if b.Code {
				joined += b.Text
			}
		}
		if cost > traits.MaxText {
			t.Fatalf("a message costs %d", cost)
		}
	}
	return joined
}

func TestTheWholeRequestAlwaysArrivesInMessagesThatFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rec, traits := pending(), drawTraits(t)
		rec.Command, rec.Detail, rec.Cwd, rec.Env = "x"+drawText(t), drawText(t), drawText(t), nil
		rec.Terms = &approval.Terms{Quorum: 9}
		messages := render(rec, approval.Card, traits)
		last := len(messages) - 1
		if joined := code(t, messages, traits); !strings.HasPrefix(joined, mask.Visible(rec.Command)+mask.Visible(rec.Detail)) {
			t.Fatal("the parts do not rejoin to the request")
		}
		for i, m := range messages {
			if (len(m.Actions) > 0) != (i == last) || (m.Approval != nil) != (i == 0) {
				t.Fatalf("message %d of %d is %+v", i, last+1, m)
			}
		}
		text := messages[last].Text()
		if strings.Contains(text, "shortened") != (last > 0) || !strings.Contains(text, "approve 7kq2m9xa allow-once") {
			t.Fatalf("the card is %q", text)
		}

		// Delivery may resume after a vote or a decision, so neither may move the earlier parts or cut a whole card.
		for _, status := range []approval.Status{approval.Pending, approval.Denied} {
			rec.Votes = append(rec.Votes, approval.Vote{By: lead}, approval.Vote{By: second})
			end(rec, status, approval.ByUser).Reason = drawText(t)
			later := render(rec, approval.Card, traits)
			if len(later) != len(messages) || !strings.HasPrefix(code(t, later, traits), mask.Visible(rec.Command)) {
				t.Fatalf("%d messages became %d, or lost text", len(messages), len(later))
			}
			for i := range last {
				if later[i].Text() != messages[i].Text() {
					t.Fatalf("part %d changed", i)
				}
			}
		}
	})
}

func TestALongFieldCannotPushAWarningOffTheCard(t *testing.T) {
	rec := pending()
	rec.Command, rec.Cwd, rec.Why = strings.Repeat("a", 9000), strings.Repeat("b", 9000), strings.Repeat("c", 9000)
	messages := render(rec, approval.Card, buttons)
	shows(t, messages[len(messages)-1].Text(), []string{"aaa…", "bbb…", "Warning: the code is not pinned", "Always covers"}, nil)
}

func TestNoticesAreSplitWithoutLosingText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		traits, text := drawTraits(t), drawText(t)
		messages := card.Fit([]chat.Block{{Text: drawText(t)}, {Text: text, Code: true}}, traits)
		unspaced := strings.NewReplacer(" ", "", "\n", "").Replace
		if len(messages) == 0 || unspaced(code(t, messages, traits)) != unspaced(mask.Visible(text)) {
			t.Fatal("the parts do not rejoin to the notice")
		}
	})
}

func BenchmarkPrompt(b *testing.B) {
	for name, unit := range map[string]string{"letters": "x", "lines": "\n", "escapes": "\x01", "emoji": "❤️"} {
		for _, size := range []int{32, 32 << 10, 256 << 10} {
			rec := pending()
			rec.Command = strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprint(size, " bytes of ", name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					render(rec, approval.Card, buttons)
				}
			})
		}
	}
}
