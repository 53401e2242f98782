package approval

import (
	"strings"
	"time"
)

// QuestionID names a question. It never names a request.
type QuestionID string

// QuestionKind says why an agent wants to hear from a person.
type QuestionKind string

// The kinds of question.
const (
	// KindQuestion is answered with its options or with words.
	KindQuestion QuestionKind = "question"
	// KindPlan is approved by choosing an option, and sent back with words.
	KindPlan QuestionKind = "plan"
	// KindTurn is the end of a turn. Words continue the session.
	KindTurn QuestionKind = "turn"
)

// MaxOptions is how many options a question can have.
const MaxOptions = 10

// Option is one ready answer.
type Option struct {
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

// Inquiry is what a requester puts to a person.
type Inquiry struct {
	// Kind is KindQuestion if empty.
	Kind QuestionKind `json:"kind,omitempty"`
	// Header is the topic, in a few words.
	Header string `json:"header,omitempty"`
	// Text is the question, the whole plan, or a turn's last message.
	Text string `json:"text,omitempty"`
	// Detail is shown verbatim. For a turn it says what changed.
	Detail  string   `json:"detail,omitempty"`
	Options []Option `json:"options,omitempty"`
	// Multiple allows several options to be chosen.
	Multiple bool `json:"multiple,omitempty"`
	// ChoicesOnly refuses an answer in words.
	ChoicesOnly bool `json:"choicesOnly,omitempty"`
	// Failed marks a turn that ended in an error.
	Failed bool `json:"failed,omitempty"`
	// DeskOnly means that the requester cannot take a reply, so this only says that the desk is waiting.
	DeskOnly bool `json:"deskOnly,omitempty"`
	// Blocking means that the desk cannot be used while the requester waits. Such a question
	// becomes DeskOnly unless the person has said that they are away, and their return closes it.
	Blocking bool `json:"blocking,omitempty"`
}

// QuestionStatus is where a question stands.
type QuestionStatus string

// The states of a question. An answered turn is closed after all if its agent
// does not collect the reply; no other state changes once it has left QuestionOpen.
const (
	QuestionOpen     QuestionStatus = "open"
	QuestionAnswered QuestionStatus = "answered"
	QuestionClosed   QuestionStatus = "closed"
)

// The ways that only a question is closed. It shares Timeout, NoRoute,
// Undeliverable, Withdrawn and AtTerminal with requests.
const (
	// MovedOn means that the session began another turn.
	MovedOn Cause = "moved-on"
	// SessionClosed means that the agent quit or began another conversation.
	SessionClosed Cause = "session-closed"
	// NotCollected means that the agent did not fetch the reply in time.
	NotCollected Cause = "not-collected"
	// BackAtDesk means that the person sent /back, or typed a prompt in another session.
	BackAtDesk Cause = "back-at-desk"
	// Dismissed means that a person denied everything that was waiting.
	Dismissed Cause = "dismissed"
	// Stopped means that a person stopped the session. It ends requests too.
	Stopped Cause = "stopped"
)

// Reply is a person's answer to a question: choices or words, never both.
type Reply struct {
	// Choices are indexes into the options, in ascending order.
	Choices []int     `json:"choices,omitempty"`
	Text    string    `json:"text,omitempty"`
	By      Actor     `json:"by"`
	At      time.Time `json:"at"`
}

// Question is an inquiry and what became of it. It holds no Decision and cannot
// be redeemed, so no reply to one lets anything run. Its text is masked before
// it is stored; whoever shows it escapes control characters.
type Question struct {
	ID QuestionID `json:"id"`
	Inquiry

	Owner      Person     `json:"owner,omitempty"`
	Agent      AgentID    `json:"agentId"`
	SessionKey SessionKey `json:"sessionKey,omitempty"`
	Session    SessionID  `json:"sessionId,omitempty"`
	Host       string     `json:"host,omitempty"`
	Project    string     `json:"project,omitempty"`
	Origin     *Origin    `json:"origin,omitempty"`
	Context    Context    `json:"context,omitzero"`

	// Away says why the end of a turn was sent to chats. It is empty while that is held back.
	Away      Absence   `json:"away,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt"`

	Status QuestionStatus `json:"status"`
	// Cause says why it was closed.
	Cause Cause `json:"cause,omitempty"`
	// Ticked are the options that have been ticked so far, where several may be chosen.
	Ticked []int  `json:"ticked,omitempty"`
	Reply  *Reply `json:"reply,omitempty"`
	// ResolvedAt is when nothing more could happen to it. For an answered turn
	// that is when the agent collected the reply.
	ResolvedAt time.Time `json:"resolvedAt,omitzero"`
}

// Open reports whether the question still waits for a person.
func (q *Question) Open() bool { return q.Status == QuestionOpen }

// Chosen returns the labels of the options in the reply.
func (q *Question) Chosen() []string {
	if q.Reply == nil {
		return nil
	}
	var labels []string
	for _, i := range q.Reply.Choices {
		labels = append(labels, q.Options[i].Label)
	}
	return labels
}

// Answer returns the reply as text: the chosen labels, or the person's words.
func (q *Question) Answer() string {
	if q.Reply != nil && q.Reply.Text != "" {
		return q.Reply.Text
	}
	return strings.Join(q.Chosen(), ", ")
}
