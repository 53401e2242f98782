package qqbot

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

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
	reply := a.cues.take(to)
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

// cues holds the latest cue of each recently active chat.
type cues struct {
	mu     sync.Mutex
	latest *simplelru.LRU[chat.Address, *allowance]
}

type allowance struct {
	cue     cue
	replies int
	until   time.Time
}

func newCues() *cues {
	latest, _ := simplelru.NewLRU[chat.Address, *allowance](1024, nil) // fails only for a size below 1
	return &cues{latest: latest}
}

func (c *cues) add(in chat.Address, latest cue) {
	replies, valid := 5, 5*time.Minute
	if in.Direct() {
		replies, valid = 4, time.Hour
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest.Add(in, &allowance{latest, replies, time.Now().Add(valid)})
}

// take uses up one reply. It returns zero when the next message must go unprompted.
func (c *cues) take(in chat.Address) cue {
	c.mu.Lock()
	defer c.mu.Unlock()
	left, ok := c.latest.Get(in)
	if !ok || left.replies == 0 || time.Now().After(left.until) {
		return cue{}
	}
	left.replies--
	return left.cue
}
