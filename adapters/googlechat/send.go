package googlechat

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/bearer"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const tokenParameter = "token"

type adapter struct {
	base.Account
	api  *bearer.Client
	auth *authenticator

	name, root, path string
	self             approval.UserID
	dms              sync.Map // approval.UserID to the name of their DM's space
}

func (a *adapter) Traits() chat.Traits {
	perSpace := chat.Rate{Every: 1100 * time.Millisecond, Burst: 5} // under 60 writes a minute
	return chat.Traits{
		Buttons: true, Mention: true, Typed: chat.Commanders,
		MaxText: 4000, // what Chat's own apps let a message hold; the API takes 32,000 bytes with cards
		Measure: func(text string) int { return len(text) + len(chattext.Gap)*chattext.Count(text, "`<") },
		PerDM:   perSpace, PerGroup: perSpace, PerAccount: chat.Rate{Every: 21 * time.Millisecond, Burst: 100},
	}
}

func (a *adapter) Login(ctx context.Context) (string, error) {
	if err := a.call(ctx, http.MethodGet, "spaces?pageSize=1", nil, nil); err != nil {
		return "", err
	}
	return a.name, a.auth.Refresh(ctx)
}

func (a *adapter) Probe(ctx context.Context, to chat.Address) error {
	space, err := a.space(ctx, to)
	if err != nil {
		return err
	}
	return a.call(ctx, http.MethodGet, space, nil, nil)
}

func (a *adapter) Send(ctx context.Context, to chat.Address, m chat.Message) (chat.Ref, error) {
	space, err := a.space(ctx, to)
	if err != nil {
		return "", err
	}
	query := url.Values{"requestId": {m.Key}} // a repeat returns the first message
	body := a.render(m)
	if to.Thread != "" {
		body.Thread.Name = string(to.Thread)
		query.Set("messageReplyOption", "REPLY_MESSAGE_FALLBACK_TO_NEW_THREAD")
	}
	var sent resource
	if err := a.call(ctx, http.MethodPost, space+"/messages?"+query.Encode(), body, &sent); err != nil {
		a.dms.Delete(to.User) // a DM that is deleted and reopened may be another space
		return "", err
	}
	if sent.Name == "" {
		return "", errors.New("the Chat API's answer names no message")
	}
	return chat.Ref(sent.Name), nil
}

func (a *adapter) Edit(ctx context.Context, ref chat.Ref, m chat.Message) error {
	return a.call(ctx, http.MethodPatch, string(ref)+"?updateMask=text,cards_v2", a.render(m), nil)
}

// Thread needs no call, because a thread's first message is named after it:
// spaces/S/messages/T.T starts spaces/S/threads/T.
func (*adapter) Thread(_ context.Context, in chat.Address, root chat.Ref, _ string) (chat.Address, error) {
	name, _, _ := strings.Cut(string(root), ".")
	in.Thread = chat.ThreadID(strings.Replace(name, "/messages/", "/threads/", 1))
	if in.Direct() || rootOf(string(in.Thread)) != root {
		return chat.Address{}, chat.Permanent(errors.New("an app can post only into the threads of a space"))
	}
	return in, nil
}

// rootOf returns the first message of a thread.
func rootOf(thread string) chat.Ref {
	space, name, _ := strings.Cut(thread, "/threads/")
	return chat.Ref(space + "/messages/" + name + "." + name)
}

func (a *adapter) space(ctx context.Context, to chat.Address) (string, error) {
	if !to.Direct() {
		return string(to.Room), nil
	}
	if name, ok := a.dms.Load(to.User); ok {
		return name.(string), nil
	}
	var dm resource
	if err := a.call(ctx, http.MethodGet, "spaces:findDirectMessage?name="+url.QueryEscape(string(to.User)), nil, &dm); err != nil {
		return "", fmt.Errorf("finding the DM with %s: %w", to.User, err)
	}
	a.dms.Store(to.User, dm.Name)
	return dm.Name, nil
}

func (a *adapter) call(ctx context.Context, method, path string, in, out any) error {
	return httpapi.Explain(a.api.Call(ctx, method, a.root+"/v1/"+path, in, out), map[int]string{
		http.StatusForbidden: "enable and configure the Chat API in the key's project, and add the app to the space",
		http.StatusNotFound:  "a person must open a DM with the app, or add it to the space, before it can post",
	})
}

type resource struct {
	Name string `json:"name"`
}

type message struct {
	Text    string     `json:"text"`
	Cards   []cardItem `json:"cardsV2,omitempty"`
	Thread  resource   `json:"thread,omitzero"`
	OnlyFor resource   `json:"privateMessageViewer,omitzero"`
}

type cardItem struct {
	ID   string `json:"cardId"`
	Card struct {
		Sections [1]struct {
			Widgets [1]struct {
				ButtonList struct {
					Buttons []button `json:"buttons"`
				} `json:"buttonList"`
			} `json:"widgets"`
		} `json:"sections"`
	} `json:"card"`
}

type button struct {
	Text    string `json:"text"`
	OnClick struct {
		Action action `json:"action"`
	} `json:"onClick"`
}

type action struct {
	Function   string      `json:"function"`
	Parameters []parameter `json:"parameters"`
}

type parameter struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// render keeps all the words in the text, which is what a notification shows and
// what survives where cards do not. The card holds only the buttons.
func (a *adapter) render(m chat.Message) message {
	text := chattext.Fenced(m.Blocks)
	lastClose := strings.LastIndexByte(text, '>')
	// Mentions, custom emoji and disguised links are all written <…>.
	out := message{Text: chattext.Part(text, '<', func(rest string) bool {
		return len(text)-len(rest) < lastClose && rest[0] != ' '
	})}
	if len(m.Actions) == 0 {
		return out
	}
	function := "approval"
	if a.auth.addOn != "" {
		function = a.auth.Audience // an add-on's click goes to the URL that the button names
	}
	card := cardItem{ID: "approval"}
	list := &card.Card.Sections[0].Widgets[0].ButtonList
	for _, choice := range m.Actions {
		b := button{Text: choice.Label}
		b.OnClick.Action = action{function, []parameter{{tokenParameter, string(choice.Token)}}}
		list.Buttons = append(list.Buttons, b)
	}
	out.Cards = []cardItem{card}
	return out
}
