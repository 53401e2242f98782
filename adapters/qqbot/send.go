package qqbot

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"approvalbot/core/chat"
)

// Send tries the best form first. Which bots may send buttons and links is QQ's
// to say, and each refusal posts nothing and takes one thing away, so there are at most four calls.
func (a *adapter) Send(ctx context.Context, to chat.Address, m chat.Message) (chat.Ref, error) {
	path := "/v2/users/" + string(to.User) + "/messages"
	if !to.Direct() {
		path = "/v2/groups/" + strings.TrimPrefix(string(to.Room), groupPrefix) + "/messages"
	}
	style := form{buttons: len(m.Actions) > 0}
	reply := a.takeCue(to)
	for {
		body := style.render(m)
		body.cue = reply
		if reply != (cue{}) {
			// Not derived from m.Key: a refused call may use its number up, and the next would pass for a repeat.
			body.Sequence = 1 + rand.N(1<<30)
		}
		var sent struct {
			ID   string
			Info struct {
				// Index is the name by which a reply quotes the message.
				Index string `json:"ref_idx"`
			} `json:"ext_info"`
		}
		err := a.call(ctx, http.MethodPost, path, body, &sent)
		switch cause := causeOf(err); {
		case err == nil || cause == underReview:
			return chat.Ref(cmp.Or(sent.Info.Index, sent.ID, m.Key)), nil
		case cause == markdownRefused && style.buttons:
			style.buttons = false
		case cause == linkRefused && !style.bracketed:
			style.bracketed = true
		case cause == cueSpent && reply != (cue{}):
			reply = cue{}
		default:
			return "", err
		}
	}
}

// A cue is something that a person did. A message that answers one is outside
// the quota for unprompted messages, and arrives even if those are turned off.
type cue struct {
	MessageID string `json:"msg_id,omitempty"`
	EventID   string `json:"event_id,omitempty"`
}

// allowance is the replies that a chat's latest cue has left.
type allowance struct {
	cue     cue
	until   time.Time
	replies atomic.Int64
}

// recentChats is how many chats' allowances are kept.
const recentChats = 1024

func (a *adapter) noteCue(in chat.Address, latest cue) {
	replies, valid := int64(5), 5*time.Minute
	if in.Direct() {
		replies, valid = 4, time.Hour
	}
	left := &allowance{cue: latest, until: time.Now().Add(valid)}
	left.replies.Store(replies)
	a.allowances.Add(in, left)
}

// takeCue uses up one reply. It returns zero when the next message must go unprompted.
func (a *adapter) takeCue(in chat.Address) cue {
	left, ok := a.allowances.Get(in)
	if !ok || time.Now().After(left.until) {
		return cue{}
	}
	if left.replies.Add(-1) < 0 {
		return cue{}
	}
	return left.cue
}
