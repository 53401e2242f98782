package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/client"
)

const (
	approvePlan   = "Approve"
	approveEdits  = "Approve, accept edits"
	approveAtDesk = "Approve at the desk"
)

var errDeskOnly = errors.New("only the desk can answer")

// question is one question as any agent's tool takes it. They differ only in a few names.
type question struct {
	Question, Title, Header, Type string
	Options                       []option
	MultiSelect, Multiple         bool
}

// option is an object, or in one of Codex's tools a label alone.
type option approval.Option

func (o *option) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &o.Label) == nil {
		return nil
	}
	return json.Unmarshal(data, (*approval.Option)(o))
}

func (q question) inquiry() approval.Inquiry {
	inquiry := approval.Inquiry{Kind: approval.KindQuestion, Header: q.Header, Text: cmp.Or(q.Question, q.Title)}
	if q.Type == "yesno" {
		q.Options = []option{{Label: "Yes"}, {Label: "No"}}
	}
	for _, o := range q.Options {
		// Options that do not fit on buttons are listed, and answered in words.
		if len(q.Options) > approval.MaxOptions {
			inquiry.Detail += o.Label + "\n"
		} else {
			inquiry.Options = append(inquiry.Options, approval.Option(o))
		}
	}
	inquiry.Multiple = (q.MultiSelect || q.Multiple) && len(inquiry.Options) > 0
	return inquiry
}

// inquiries reads the questions or the plan of a call.
func (h *handler) inquiries(c toolCall) ([]approval.Inquiry, error) {
	if h.tools[c.name].asks == approval.KindPlan {
		return h.plan(c)
	}
	var questions []question
	if err := json.Unmarshal(c.args["questions"], &questions); err != nil || len(questions) == 0 {
		return nil, errDeskOnly
	}
	list := make([]approval.Inquiry, len(questions))
	for i, q := range questions {
		list[i] = q.inquiry()
		if len(questions) > 1 {
			list[i].Header = strings.TrimSpace(fmt.Sprintf("%s (%d of %d)", q.Header, i+1, len(questions)))
		}
	}
	return list, nil
}

func (h *handler) plan(c toolCall) ([]approval.Inquiry, error) {
	text, err := c.args.text("plan")
	options := []approval.Option{{Label: approvePlan}}
	switch h.Agent {
	case Claude:
		options = append(options, approval.Option{Label: approveEdits, Description: "Claude Code edits files without asking"})
	case Gemini:
		var name string
		name, err = c.args.text("plan_filename")
		text = string(tail(filepath.Join(h.getenv("GEMINI_PLANS_DIR"), filepath.Base(name)), maxText+1))
		options = []approval.Option{{Label: approveAtDesk, Description: "Gemini CLI takes an approval only in its own dialog"}}
	}
	// Nobody should approve a plan that they could not read whole.
	if text == "" || len(text) > maxText {
		return []approval.Inquiry{{Kind: approval.KindPlan, Text: "The plan can only be read at the terminal.", DeskOnly: true}}, err
	}
	return []approval.Inquiry{{Kind: approval.KindPlan, Text: text, Options: options}}, err
}

// ask puts a call's questions to a person one after another, and returns them once all have replies.
// With blocking set, the gateway takes replies only from a person who has said that they are away.
func (h *handler) ask(ctx context.Context, c toolCall, blocking bool) ([]*approval.Question, error) {
	inquiries, err := h.inquiries(c)
	if err != nil {
		return nil, err
	}
	var answered []*approval.Question
	for _, inquiry := range inquiries {
		inquiry.Blocking = blocking
		q, err := h.inquire(ctx, inquiry)
		if err != nil {
			return nil, err
		}
		if q.DeskOnly {
			return nil, errDeskOnly
		}
		q, err = h.Gateway.AwaitReply(ctx, q)
		if err != nil {
			return nil, err
		}
		// The gateway's copy is masked, and the agent knows its question and options only as it wrote them.
		q.Inquiry = inquiry
		answered = append(answered, q)
	}
	return answered, nil
}

// sentBack reports whether a plan was answered with words, and gives those as a refusal. Words never approve one.
func (h *handler) sentBack(q *approval.Question) (answer, bool) {
	reason := q.Answer()
	// OpenCode gets the words as the user's next prompt.
	if h.Agent != OpenCode {
		reason = "The user read the plan in their chat app and did not approve it. They replied:\n\n" + reason
	}
	return answer{verdict: refuse, reason: reason}, q.Kind == approval.KindPlan && len(q.Chosen()) == 0
}

// askBesideDialog races the open dialog of a question or a plan. Without a reply, for any reason, the dialog stays.
func (h *handler) askBesideDialog(ctx context.Context, c toolCall) (answer, error) {
	var answered []*approval.Question
	err := h.raceDesk(ctx, c, func(ctx context.Context) (err error) {
		answered, err = h.ask(ctx, c, false)
		return err
	})
	if err != nil {
		// The error is dropped, unless it explains the signal that has ended the hook.
		if !errors.Is(err, client.ErrAnsweredAtTerminal) {
			err = nil
		}
		return answer{verdict: abstain}, err
	}
	if refusal, ok := h.sentBack(answered[0]); ok {
		return refusal, nil
	}

	// Claude Code leaves these dialogs open after a plain allow, so the input is always given back.
	a := answer{verdict: allow, input: c.args}
	switch {
	case answered[0].Kind == approval.KindPlan:
		if answered[0].Answer() == approveEdits {
			a.mode = "acceptEdits"
		}
	case h.Agent == OpenCode:
		lists := make([][]string, len(answered))
		for i, q := range answered {
			lists[i] = q.Chosen()
			if len(lists[i]) == 0 {
				lists[i] = []string{q.Answer()}
			}
		}
		a.input = c.args.with("answers", lists)
	default:
		answers := map[string]string{}
		for _, q := range answered {
			answers[q.Text] = q.Answer()
		}
		a.input = c.args.with("answers", answers)
	}
	return a, nil
}

// askInsteadOfDialog is for Codex and Gemini CLI, whose dialogs a hook can prevent but not answer.
// The answers therefore reach the model as the reason why its call was refused.
func (h *handler) askInsteadOfDialog(ctx context.Context, c toolCall) answer {
	answered, err := h.ask(ctx, c, true)
	if err != nil {
		return answer{verdict: abstain}
	}
	if refusal, ok := h.sentBack(answered[0]); ok {
		return refusal
	}
	if answered[0].Kind == approval.KindPlan {
		return answer{verdict: abstain}
	}
	reason := "The user is away from the terminal, and answered in their chat app instead. Do not ask again."
	for _, q := range answered {
		reason += "\n" + q.Text + " " + q.Answer()
	}
	return answer{verdict: refuse, reason: reason}
}
