package inbox

import (
	"reflect"
	"strings"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
)

func offering(kind approval.QuestionKind, labels ...string) *approval.Question {
	q := &approval.Question{Inquiry: approval.Inquiry{Kind: kind}}
	for _, label := range labels {
		q.Options = append(q.Options, approval.Option{Label: label})
	}
	return q
}

func TestAReplyIsReadAsPeopleTypeIt(t *testing.T) {
	database, workers := offering(approval.KindQuestion, "Postgres", "SQLite", "None"), offering(approval.KindQuestion, "2", "4", "8")
	plan, turn := offering(approval.KindPlan, "Approve"), offering(approval.KindTurn)
	picks := func(choices ...int) wire.Reply { return wire.Reply{Choices: choices} }
	for _, c := range []struct {
		q       *approval.Question
		text    string
		want    wire.Reply
		refusal string
	}{
		{q: database, text: "2", want: picks(1)},
		{q: database, text: "\u200e 2.\n", want: picks(1)},
		{q: database, text: "1,\u00a02 and #3", want: picks(0, 1, 2)},
		{q: database, text: "Sqlite.", want: picks(1)},
		{q: database, text: "2, but\nin memory", want: wire.Reply{Text: "2, but\nin memory"}},
		{q: database, text: "“42”", want: wire.Reply{Text: "42"}},
		{q: database, text: `"a" or "b"`, want: wire.Reply{Text: `"a" or "b"`}},
		{q: database, text: "1.5", want: wire.Reply{Text: "1.5"}},
		{q: database, text: "4", refusal: "numbered 1 to 3"},
		{q: database, text: "0", refusal: "numbered 1 to 3"},
		{q: workers, text: "8", want: picks(2)},
		{q: workers, text: "#2", want: picks(1)},
		{q: workers, text: "2", refusal: "write #1"},
		{q: plan, text: "1", want: picks(0)},
		{q: plan, text: "yes", want: wire.Reply{Text: "yes"}},
		{q: plan, text: "approve", refusal: "words never approve"},
		{q: turn, text: "1", want: wire.Reply{Text: "1"}},
	} {
		got, err := ParseReply(c.q, c.text)
		if !reflect.DeepEqual(got, c.want) || (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%q: got %+v, %v; want %+v, %q", c.text, got, err, c.want, c.refusal)
		}
	}
}

func FuzzOnlyItsNumberApprovesAPlan(f *testing.F) {
	f.Add("1")
	f.Add("Approve")
	f.Add(`"1" and 1`)
	f.Fuzz(func(t *testing.T, text string) {
		reply, _ := ParseReply(offering(approval.KindPlan, "Approve"), text)
		if len(reply.Choices) > 0 && (reply.Text != "" || !strings.Contains(text, "1") || strings.ContainsAny(text, "bcefghijklmopqrstuvwxyz23456789")) {
			t.Fatalf("%q was read as %+v", text, reply)
		}
	})
}
