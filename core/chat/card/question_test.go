package card_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/mask"
)

func question(kind approval.QuestionKind, text string, options ...approval.Option) *approval.Question {
	return &approval.Question{
		ID: "q7d2m9xa", Inquiry: approval.Inquiry{Kind: kind, Text: text, Options: options}, Status: approval.QuestionOpen,
		Agent: "claude", Host: "laptop", Project: "/src/api", CreatedAt: asked, ExpiresAt: asked.Add(30 * time.Minute),
	}
}

func renderQuestion(q *approval.Question, traits chat.Traits) []chat.Message {
	return card.Question(q, traits, func(c card.Choice) chat.Token { return chat.Token(fmt.Sprint(int(c))) })
}

func TestAQuestionsButtonsAreItsOptionsAndDecideNothing(t *testing.T) {
	q := question(approval.KindQuestion, "Which database?", approval.Option{Label: "Allow once", Description: "Runs anywhere"}, approval.Option{Label: "SQLite"})
	q.Header, q.Context.Title = "Storage", "Add login"
	m := renderQuestion(q, buttons)[0]
	const want = `Question: claude · laptop · /src/api
Session: Add login
Topic: Storage
│ Which database?
1. Allow once: Runs anywhere
2. SQLite
Pick one, or reply in your own words.
/answer q7d2m9xa 1
Expires in 30 minutes`
	if m.Text() != want || fmt.Sprint(m.Actions) != "[{ Allow once 100} { SQLite 101}]" || card.Choice(100).Decision() != "" {
		t.Errorf("got %v and:\n%s", m.Actions, m.Text())
	}
}

func TestNoFieldOfAQuestionCanForgeALine(t *testing.T) {
	const evil = "x\nFORGED\u202e\x1b"
	q := question(approval.KindQuestion, evil, approval.Option{Label: evil, Description: evil})
	q.Header, q.Agent, q.Host, q.Project, q.Context = evil, evil, evil, evil, approval.Context{Title: evil, Branch: evil}
	open := renderQuestion(q, buttons)[0]
	q.Status, q.Reply = approval.QuestionAnswered, &approval.Reply{Text: evil, By: approval.Actor{Name: evil, User: evil}}
	s := &approval.Session{Agent: evil, Host: evil, Project: evil, Title: evil, Branch: evil, Stopped: &approval.Stop{By: q.Reply.By}}
	all := []string{
		open.Text(), open.Actions[0].Label, renderQuestion(q, buttons)[0].Text(), card.QuestionText(q), card.QuestionClosing(q).Text(), card.Gist(q, 80),
		card.Session(s), card.SessionState(s), card.Grant(approval.Grant{ID: evil, Agent: evil, Dir: evil, Summary: evil}, 80),
	}
	shows(t, strings.Join(all, "\n"), []string{"│ FORGED"}, []string{"\nFORGED", "\u202e", "\x1b"})
}

func TestAWholePlanAlwaysArrivesInMessagesThatFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		traits := drawTraits(t)
		traits.MaxFile = rapid.SampledFrom([]int{0, 1 << 20}).Draw(t, "MaxFile")
		q := question(approval.KindPlan, "x"+drawText(t), approval.Option{Label: "Approve"})
		messages := renderQuestion(q, traits)
		code(t, messages, traits)
		var whole strings.Builder
		for _, m := range messages[:max(1, len(messages)-1)] {
			if m.File != nil {
				whole.WriteString(m.File.Text)
			}
			for _, b := range m.Blocks {
				if !strings.HasPrefix(b.Text, "Plan q7d2m9xa, part") {
					whole.WriteString(b.Text)
				}
			}
		}
		bare := strings.NewReplacer(" ", "", "\n", "", "│", "").Replace
		if !strings.Contains(bare(whole.String()), bare(mask.Visible(q.Text))) {
			t.Fatal("the parts do not rejoin to the plan")
		}
		q.Status, q.Reply = approval.QuestionAnswered, &approval.Reply{Text: "x" + drawText(t), By: lead}
		if later := renderQuestion(q, traits); code(t, later, traits) != "" || len(later) != len(messages) {
			t.Fatalf("%d messages became %d, or still say how to answer", len(messages), len(later))
		}
	})
}

func TestAGrantForLeavingSaysSo(t *testing.T) {
	grant := approval.Grant{Scope: approval.Exact, Summary: "git push", Leave: true}
	if got := card.Covers(grant); got != "outside the sandbox: git push" {
		t.Errorf("got %q", got)
	}
}
