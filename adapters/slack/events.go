package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/adapters/internal/inline"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// payload holds what we use of an event, a button press or a slash command. Both
// modes carry the same three.
type payload struct {
	Type      string `json:"type"`
	TriggerID string `json:"trigger_id"`
	Challenge string `json:"challenge"`

	EventID string `json:"event_id"`
	Event   posted `json:"event"`

	User      struct{ ID, Name, Username string } `json:"user"`
	Channel   struct{ ID string }                 `json:"channel"`
	Message   posted                              `json:"message"`
	Container struct {
		ChannelID string `json:"channel_id"`
		MessageTS string `json:"message_ts"`
		ThreadTS  string `json:"thread_ts"`
	} `json:"container"`
	Actions []struct {
		Value chat.Token `json:"value"`
	} `json:"actions"`

	Command   string `json:"command"`
	Text      string `json:"text"`
	UserID    string `json:"user_id"`
	UserName  string `json:"user_name"`
	ChannelID string `json:"channel_id"`
	// ResponseURL takes a late reply to a slash command.
	ResponseURL chat.Secret `json:"response_url"`
}

type posted struct {
	Type     string    `json:"type"`
	Subtype  string    `json:"subtype"`
	User     string    `json:"user"`
	BotID    string    `json:"bot_id"`
	Edited   *struct{} `json:"edited"`
	Channel  string    `json:"channel"`
	Text     string    `json:"text"`
	TS       string    `json:"ts"`
	ThreadTS string    `json:"thread_ts"`
}

// anyCommand takes another command as its text, since Slack keeps /status and /away for itself.
const anyCommand = "/approvalbot"

// slackbot writes to people for the workspace, and has no bot_id.
const slackbot = "USLACKBOT"

// decode returns an empty payload, which is acknowledged and ignored, for a malformed one.
func (a *account) decode(data []byte) payload {
	var p payload
	if err := json.Unmarshal(data, &p); err != nil {
		a.Log.Warn("dropped a malformed event", "error", err)
		return payload{}
	}
	return p
}

// handle calls ack once, with a body or nil, unless it returns an error. Slack then sends the event again.
func (a *account) handle(ctx context.Context, sink chat.Sink, p payload, ack func(body any)) error {
	event, err := p.event()
	if err != nil {
		a.Log.Warn("dropped a malformed event", "error", err)
	}
	switch {
	case event.Input == nil:
	case event.Inline:
		a.answer(ctx, sink, p, event, ack)
		return nil
	default:
		event.Input, err = a.typed(ctx, p.Event, event.In)
		if err != nil {
			return err
		}
		if _, err := sink(ctx, event); err != nil {
			return err
		}
	}
	ack(nil)
	return nil
}

// privateReply is the answer to a slash command, in its acknowledgement or sent to its ResponseURL.
type privateReply struct {
	ResponseType string        `json:"response_type"`
	Text         string        `json:"text"`
	Blocks       []slack.Block `json:"blocks"`
}

// answer shows the reply to its sender alone. Only a slash command's acknowledgement can carry it.
func (a *account) answer(ctx context.Context, sink chat.Sink, p payload, event chat.Event, ack func(body any)) {
	reply, held := inline.Ask(ctx, a.Log, sink, event, func() { ack(nil) })
	private := privateReply{slack.ResponseTypeEphemeral, escape(reply.Text()), blocks(reply)}
	if !held && p.Command != "" && private.Text != "" {
		ack(private)
		return
	}
	if !held {
		ack(nil)
	}
	if private.Text == "" {
		return
	}
	inline.Show(ctx, a.Log, func(ctx context.Context) error {
		if p.Command != "" {
			// A slash command works in chats that the bot is not in, where chat.postEphemeral is refused.
			return httpapi.Call(ctx, a.HTTP, http.MethodPost, string(p.ResponseURL), nil, private, nil)
		}
		return a.call(ctx, func(api *slack.Client) error {
			_, err := api.PostEphemeralContext(ctx, p.channel(), string(event.From.ID), render(reply, event.In.Thread)...)
			return err
		})
	})
}

func (p payload) channel() string {
	return cmp.Or(p.Event.Channel, p.Container.ChannelID, p.Channel.ID, p.ChannelID)
}

// event translates p. The event has no Input if p is none of our business.
func (p payload) event() (chat.Event, error) {
	event := chat.Event{ID: p.TriggerID, Inline: true}
	var user, ts, thread string
	switch {
	case p.Command != "":
		user, event.From.Name = p.UserID, p.UserName
		line := p.Command + " " + p.Text
		if p.Command == anyCommand {
			line = chattext.AsCommand(p.Text)
		}
		event.Input = chat.Text{Body: strings.TrimSpace(unescape(line))}
	case p.Type == "block_actions" && len(p.Actions) > 0:
		user, event.From.Name = p.User.ID, cmp.Or(p.User.Username, p.User.Name)
		ts, thread = cmp.Or(p.Container.MessageTS, p.Message.TS), cmp.Or(p.Container.ThreadTS, p.Message.ThreadTS)
		event.Input = chat.Press{Token: p.Actions[0].Value, On: makeRef(p.channel(), ts)}
	case p.Event.forBot():
		user, ts, thread = p.Event.User, p.Event.TS, p.Event.ThreadTS
		event = chat.Event{ID: p.EventID, Input: chat.Text{Body: p.Event.Text}, At: timeOf(ts)}
	default:
		return chat.Event{}, nil
	}
	if user == "" || p.channel() == "" {
		return chat.Event{}, errors.New("it names no sender or no channel")
	}
	event.From.ID = approval.UserID(user)
	event.In.Room = chat.RoomID(p.channel())
	if isDirect(p.channel()) {
		event.In = chat.Address{User: event.From.ID}
	}
	if thread != ts { // a message that has replies is its own thread
		event.In.Thread = chat.ThreadID(thread)
	}
	return event, nil
}

// timeOf reads a message's ts, which is the seconds since 1970. It is zero if there is none.
func timeOf(ts string) time.Time {
	elapsed, err := time.ParseDuration(ts + "s")
	if err != nil {
		return time.Time{}
	}
	return time.Unix(0, 0).Add(elapsed)
}

func isDirect(channel string) bool { return strings.HasPrefix(channel, "D") }

// forBot reports whether a person has just written m to the bot. In a channel a
// mention may also come as a message, under another event id.
func (m posted) forBot() bool {
	addressed := m.Type == "message" && isDirect(m.Channel) || m.Type == "app_mention" && !isDirect(m.Channel)
	written := m.Subtype == "" || m.Subtype == "thread_broadcast"
	return addressed && written && m.Edited == nil && m.BotID == "" && m.User != slackbot
}

// typed reads a message's text. Slack keeps a leading slash for itself, and takes
// no slash command in a thread, so a command's bare name is enough in a direct chat.
func (a *account) typed(ctx context.Context, m posted, in chat.Address) (chat.Text, error) {
	text := chat.Text{Body: m.Text}
	if in.Thread != "" {
		text.Root = makeRef(m.Channel, m.ThreadTS)
	}
	if strings.Contains(m.Text, "<@") {
		mention, err := a.mention(ctx)
		if err != nil {
			return text, err
		}
		text = chattext.Unmention(text, mention)
	}
	if in.Direct() && text.Body != "" && chattext.IsBareCommand(text) {
		text = chattext.Addressed(text)
	}
	text.Body = unescape(text.Body)
	return text, nil
}
