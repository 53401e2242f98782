package card

import (
	"slices"
	"strconv"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/mask/visible"
)

// The choices on a question's card. They are apart from a request's, so that none of them has a Decision.
const (
	// Done sends the ticked options of a question that takes several.
	Done        Choice = 99
	firstOption Choice = 100
)

// Option returns the index of the option that c stands for.
func (c Choice) Option() (index int, ok bool) { return int(c - firstOption), c >= firstOption }

// Question renders a question, a plan or the end of a turn as it stands. The
// messages follow the same rules as those of Prompt.
func Question(q *approval.Question, traits chat.Traits, token func(Choice) chat.Token) []chat.Message {
	d := draft{
		name: noun(q) + " " + string(q.ID), headline: questionHeadline(q, questionState(q)), file: string(q.Kind) + "-" + string(q.ID) + ".txt",
		body: inquiry(q, traits.Buttons && !traits.ShortLabels && !q.DeskOnly), instructions: howToReply(q, traits),
	}
	timed := q.Kind != approval.KindTurn && !q.DeskOnly
	if timed && !traits.LocalTime {
		d.expiry = wording.ExpiresIn(q.CreatedAt, q.ExpiresAt)
	}
	if !q.Open() {
		d.closed = &closing{headline: questionHeadline(q, closedState(q)), outcome: wording.QuestionOutcome(q)}
	}
	messages := d.layOut(traits)
	last := &messages[len(messages)-1]
	if q.Open() && traits.Buttons && !q.DeskOnly {
		last.Actions = optionButtons(q, token)
	}
	if q.Open() && timed && traits.LocalTime {
		last.Time = &chat.Time{Label: "Expires", At: q.ExpiresAt}
	}
	return messages
}

// QuestionText is the whole question for a terminal, with no final newline.
func QuestionText(q *approval.Question) string {
	state, last := questionState(q), wording.ExpiresIn(q.CreatedAt, q.ExpiresAt)
	if !q.Open() {
		state, last = closedState(q), wording.QuestionOutcome(q)
	}
	return plainText(slices.Concat(textBlock(questionHeadline(q, state)), inquiry(q, false), textBlock(last+" · id "+string(q.ID))))
}

// QuestionClosing is the short reply that ends a question where it cannot be
// edited. It has no blocks where the ending is not worth another message.
func QuestionClosing(q *approval.Question) chat.Message {
	if q.Status == approval.QuestionClosed && (q.Kind == approval.KindTurn || q.DeskOnly) {
		return chat.Message{}
	}
	return chat.Message{Blocks: textBlock(wording.Shorten(string(q.ID)+": "+wording.QuestionOutcome(q), maxExcerpt))}
}

func noun(q *approval.Question) string {
	switch q.Kind {
	case approval.KindPlan:
		return "Plan"
	case approval.KindTurn:
		return "Message"
	}
	return "Question"
}

func questionState(q *approval.Question) string {
	switch {
	case q.Kind == approval.KindTurn && q.Failed:
		return "Failed"
	case q.Kind == approval.KindTurn:
		return "Finished"
	case q.DeskOnly:
		return "Waiting at the desk"
	}
	return noun(q)
}

func closedState(q *approval.Question) string {
	switch {
	case q.Kind == approval.KindTurn:
		return questionState(q)
	case q.Status != approval.QuestionAnswered:
		return noun(q) + " closed"
	case q.Kind != approval.KindPlan:
		return "Answered"
	case len(q.Reply.Choices) > 0:
		return "Plan approved"
	}
	return "Plan sent back"
}

func questionHeadline(q *approval.Question, state string) string {
	return state + ": " + asker(q.Agent, q.Host, q.Project)
}

// inquiry is what the agent said. Its options are numbered for a typed answer, except a plan's that have buttons.
func inquiry(q *approval.Question, buttons bool) content {
	var c content
	c.identify(q.Context)
	c.line("Topic", q.Header)
	c.quote(q.Text)
	if q.Kind == approval.KindTurn && q.Detail != "" {
		c = append(c, chat.Block{Text: "What changed:"}, chat.Block{Text: visibleLines(q.Detail), Code: true})
	} else {
		c.code("Detail", q.Detail)
	}
	needsList := func(o approval.Option) bool {
		return o.Description != "" || optionLabel(o) != visible.Line(o.Label)
	}
	if buttons && q.Kind == approval.KindPlan && !slices.ContainsFunc(q.Options, needsList) {
		return c
	}
	for i, option := range q.Options {
		text := strconv.Itoa(i+1) + ". " + visible.Line(option.Label)
		if option.Description != "" {
			text += ": " + visible.Line(option.Description)
		}
		c = append(c, chat.Block{Text: text})
	}
	return c
}

const tick = "✓ "

// optionLabel leaves room on the button for a tick.
func optionLabel(o approval.Option) string {
	return wording.Shorten(visible.Line(o.Label), chat.MaxLabel-2)
}

func optionButtons(q *approval.Question, token func(Choice) chat.Token) []chat.Action {
	var actions []chat.Action
	for i, option := range q.Options {
		label := optionLabel(option)
		if slices.Contains(q.Ticked, i) {
			label = tick + label
		}
		actions = append(actions, chat.Action{Label: label, Token: token(firstOption + Choice(i))})
	}
	if q.Multiple {
		actions = append(actions, chat.Action{Label: "Done", Token: token(Done)})
	}
	return actions
}

// howToReply says what a reply does, and gives the one command that does the same.
func howToReply(q *approval.Question, traits chat.Traits) content {
	if q.DeskOnly && q.Kind == approval.KindTurn {
		return textBlock("This session takes no reply from here.")
	}
	if q.DeskOnly {
		return textBlock("This agent takes no reply from here. Answer it at the terminal.")
	}
	pick := "Reply with a number"
	switch {
	case traits.Buttons && q.Multiple:
		pick = "Tick any that apply and press Done"
	case traits.Buttons:
		pick = "Pick one"
	case q.Multiple:
		pick = "Reply with the numbers that apply"
	}
	how, example := pick+", or reply in your own words.", "1"
	switch {
	case q.ChoicesOnly:
		how = pick + "."
	case q.Kind == approval.KindTurn:
		how, example = "Reply to this message to continue the session.", "<words>"
	case q.Kind == approval.KindPlan && traits.Buttons:
		how, example = "To send the plan back, reply with what to change.", "<what to change>"
	case q.Kind == approval.KindPlan:
		how = "Reply with a number to approve the plan, or with words to send it back."
	case len(q.Options) == 0:
		how, example = "Reply to this message with your answer.", "<words>"
	}
	return content{{Text: how + mentionNote(traits)}, {Text: traits.Command("answer " + string(q.ID) + " " + example), Code: true}}
}

// quote shows an agent's prose as prose. The bar before each line keeps any from passing for the card's own.
func (c *content) quote(text string) {
	const bar = "│ "
	text = strings.TrimSpace(text)
	if text != "" {
		*c = append(*c, chat.Block{Text: bar + strings.ReplaceAll(visibleLines(text), "\n", "\n"+bar)})
	}
}

func mentionNote(traits chat.Traits) string {
	if traits.Mention {
		return " Mention the bot when you type."
	}
	return ""
}
