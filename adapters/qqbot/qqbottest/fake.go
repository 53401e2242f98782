// Package qqbottest is a fake QQ bot API and gateway that enforce the documented limits.
package qqbottest

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// The bot that the fake knows.
const (
	AppID  = "102000001"
	Secret = "fakeQQClientSecret"

	tokenPrefix = "fake-qq-access-token-"
	groupPrefix = "group:"
)

type object = adaptertest.Object

// Rules are what QQ grants one bot and not another. The zero value is the usual bot.
type Rules struct {
	NoMarkdown   bool
	NoUnprompted bool
	AnyLink      bool
	// TokenSeconds is a token's stated life. Zero is two hours.
	TokenSeconds int
	// ExpiredStatus comes with the code for an expired token. Zero is 401.
	ExpiredStatus int
	// Mute leaves heartbeats unanswered.
	Mute bool
	// StallAnswers makes the acknowledgement of a press hang.
	StallAnswers bool
}

// Fake is one bot's view of QQ. The button "Always" is listed under its full label, by which tests press it.
type Fake struct {
	*adaptertest.Core
	// URL is the apiRoot.
	URL string

	mu       sync.Mutex
	rules    Rules
	tokens   int // issued so far
	oldest   int // the first that is still valid
	cues     map[string]*cue
	sessions int
	session  *session
}

// cue is a message or press that the bot may answer.
type cue struct {
	in       chat.Address
	left     int
	sequence map[int]bool
}

// New starts a fake that ends with the test.
func New(tb testing.TB) *Fake {
	f := &Fake{cues: map[string]*cue{}}
	f.Core = adaptertest.NewCore(tb, f, adaptertest.Quirks{
		Redelivers: true, NamesNoWait: true, AltersText: true, PressNamesNoMessage: true, SilentAnswers: true,
	})
	f.URL = f.Serve(f.routes())
	return f
}

// SetRules replaces the rules.
func (f *Fake) SetRules(rules Rules) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rules = rules
}

func (f *Fake) currentRules() Rules {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.rules
}

// Expire ends every token, and every chance to answer an earlier message.
func (f *Fake) Expire() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.oldest = f.tokens + 1
	clear(f.cues)
}

// Counts returns how many tokens were issued and how many sessions begun.
func (f *Fake) Counts() (tokens, sessions int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.tokens, f.sessions
}

// Config implements adaptertest.Wire.
func (f *Fake) Config(approvers ...approval.UserID) string {
	return fmt.Sprintf(`{appId: %q, clientSecret: %q, apiRoot: %q, execApprovals: {approvers: %s}}`, AppID, Secret, f.URL, adaptertest.List(approvers))
}

// Secrets implements adaptertest.Wire.
func (*Fake) Secrets() []string { return []string{Secret, tokenPrefix} }

// User implements adaptertest.Wire.
func (*Fake) User(n int) approval.UserID { return approval.UserID(fmt.Sprintf("AB%030X", n+1)) }

// Group implements adaptertest.Wire.
func (*Fake) Group(n int) chat.Address {
	return chat.Address{Room: chat.RoomID(fmt.Sprintf("%sCD%030X", groupPrefix, n+1))}
}

// Thread implements adaptertest.Wire.
func (*Fake) Thread(int) chat.Address { return chat.Address{} }

// Emit implements adaptertest.Wire.
func (f *Fake) Emit(act adaptertest.Act) {
	if act.Edited || act.Emoji != "" || act.Bot && act.Value != "" {
		return
	}
	group, key := strings.TrimPrefix(string(act.In.Room), groupPrefix), "msg_id "+act.ID
	kind, data := "C2C_MESSAGE_CREATE", object{"id": act.ID, "content": act.Text, "author": object{"user_openid": act.From, "bot": act.Bot}}
	switch {
	case act.Value != "":
		kind, data = "INTERACTION_CREATE", object{"id": act.ID, "type": 11, "data": object{"type": 11, "resolved": object{"button_data": act.Value}}}
		key = "event_id " + kind + ":" + act.ID
		if act.In.Direct() {
			data["user_openid"] = act.From
		} else {
			data["group_openid"], data["group_member_openid"] = group, act.From
		}
	case !act.In.Direct():
		kind = "GROUP_AT_MESSAGE_CREATE"
		data["group_openid"], data["content"], data["author"] = group, " "+act.Text+" ", object{"member_openid": act.From, "bot": act.Bot}
	}
	if act.Text != "" && act.On.ID != "" {
		data["message_scene"] = object{"ext": []string{"ref_msg_idx=" + indexOf(act.On.ID), "msg_idx=REFIDX_own=="}}
	}
	answerable := &cue{in: act.In, left: 5, sequence: map[int]bool{}}
	if act.In.Direct() {
		answerable.left = 4
	}
	f.mu.Lock()
	f.cues[key] = answerable
	f.mu.Unlock()
	f.dispatch(act.ID, kind, data)
}

// Push dispatches an event as given.
func (f *Fake) Push(kind string, data any) { f.dispatch("", kind, data) }

// Garble implements adaptertest.Wire.
func (f *Fake) Garble() {
	for _, kind := range []string{"C2C_MESSAGE_CREATE", "GROUP_AT_MESSAGE_CREATE", "INTERACTION_CREATE", "FRIEND_ADD"} {
		for _, data := range []any{
			nil, 7, object{}, object{"id": "1", "content": "/help", "author": "x"},
			object{"id": "1", "content": "/help", "author": object{"user_openid": "../x", "member_openid": f.User(0)}, "group_openid": "../x"},
		} {
			f.Push(kind, data)
		}
	}
	for _, frame := range []string{``, `{"op":`, `null`, `[]`, `{"op":"0"}`, `{"op":99}`} {
		f.enqueue(func(int) step { return step{frame: []byte(frame)} })
	}
}
