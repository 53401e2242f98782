package qqbot

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/eventsocket"
	"approvalbot/adapters/internal/inline"
	"approvalbot/core/chat"
)

// payload is a message or a press.
type payload struct {
	ID    string
	Group string `json:"group_openid"`

	Content string
	Scene   struct{ Ext []string } `json:"message_scene"`
	Author  struct {
		User     string `json:"user_openid"`
		Member   string `json:"member_openid"`
		Username string
		Bot      bool
	}
	Mentions []struct {
		ID    string
		IsYou bool `json:"is_you"`
	}

	User   string `json:"user_openid"`
	Member string `json:"group_member_openid"`
	Data   struct {
		Resolved struct {
			Token chat.Token `json:"button_data"`
		}
	}
}

func translate(f eventsocket.Frame) (event chat.Event, answer cue, ok bool) {
	var p payload
	if json.Unmarshal(f.Data, &p) != nil || p.ID == "" || p.Author.Bot {
		return chat.Event{}, cue{}, false
	}
	event, answer = chat.Event{ID: p.ID, From: chat.Sender{Name: p.Author.Username}}, cue{MessageID: p.ID}
	var sender string
	switch {
	case f.Type == "C2C_MESSAGE_CREATE" && p.Content != "":
		sender, event.Input = p.Author.User, p.text()
	case f.Type == "GROUP_AT_MESSAGE_CREATE" && p.Group != "":
		sender, event.Input = p.Author.Member, p.said(true)
	case f.Type == "GROUP_MESSAGE_CREATE" && p.Group != "": // in a group that lets the bot read everything
		sender, event.Input = p.Author.Member, p.said(false)
	case f.Type == "INTERACTION_CREATE" && p.Data.Resolved.Token != "":
		sender, event.Input = cmp.Or(p.Member, p.User), chat.Press{Token: p.Data.Resolved.Token}
		event.Inline, answer = true, cue{EventID: f.ID}
	}
	var err error
	event.From.ID, err = parseUser(sender)
	if err != nil {
		return chat.Event{}, cue{}, false
	}
	event.In.User = event.From.ID
	if p.Group != "" {
		event.In, err = parseAddress(groupPrefix+p.Group, "")
	}
	return event, answer, err == nil
}

func (p *payload) text() chat.Text {
	text := chat.Text{Body: p.Content}
	for _, pair := range p.Scene.Ext {
		if index, found := strings.CutPrefix(pair, "ref_msg_idx="); found {
			text.ReplyTo = chat.Ref(index)
		}
	}
	return text
}

// said reads a group message. QQ leaves the bot's mention in some and takes it out of others.
func (p *payload) said(mentioned bool) chat.Text {
	var tags []string
	for _, m := range p.Mentions {
		if m.IsYou {
			tags = append(tags, "<@"+m.ID+">", "<@!"+m.ID+">")
		}
	}
	text := chattext.Unmention(p.text(), tags...)
	if mentioned || len(tags) > 0 {
		return chattext.Addressed(text)
	}
	return text
}

// acknowledge picks the notice that QQ shows the person who pressed. It takes no text.
func (a *adapter) acknowledge(ctx context.Context, id string, outcome chat.Outcome) {
	var ack struct {
		Code int `json:"code"`
	}
	switch outcome {
	case chat.Done:
	case chat.TooLate:
		ack.Code = 3 // repeated
	case chat.Refused:
		ack.Code = 4 // not permitted
	default:
		ack.Code = 1 // failed
	}
	inline.Show(ctx, a.Log, func(ctx context.Context) error {
		return a.call(ctx, http.MethodPut, "/interactions/"+url.PathEscape(id), ack, nil)
	})
}
