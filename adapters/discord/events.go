package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/bwmarrin/discordgo"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/eventsocket"
	"approvalbot/adapters/internal/inline"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// incoming holds what we use of a message or an interaction. The library's types
// fail on any component newer than they are.
type incoming struct {
	ID        string          `json:"id"`
	Type      int             `json:"type"`
	ChannelID string          `json:"channel_id"`
	GuildID   string          `json:"guild_id"`
	Author    *discordgo.User `json:"author"`
	User      *discordgo.User `json:"user"`
	Member    *struct {
		User *discordgo.User `json:"user"`
	} `json:"member"`

	Content   string    `json:"content"`
	Quote     *quote    `json:"message_reference"`
	WebhookID string    `json:"webhook_id"`
	Timestamp time.Time `json:"timestamp"`

	ApplicationID string      `json:"application_id"`
	Token         chat.Secret `json:"token"`
	Message       *identified `json:"message"`
	Channel       channelInfo `json:"channel"`
	Data          struct {
		CustomID chat.Token `json:"custom_id"`
		invocation
	} `json:"data"`
}

// dispatch stores the session after each event that may have an effect, so that a restart does not repeat it.
func (l *listener) dispatch(f eventsocket.Frame) error {
	var err error
	var taken bool
	switch f.Type {
	case "READY":
		if err := l.begin(f.Data); err != nil {
			return err
		}
		taken = true
	case "MESSAGE_CREATE":
		taken, err = l.receive(f.Data, l.message)
	case "INTERACTION_CREATE":
		taken, err = l.receive(f.Data, l.interaction)
	}
	if err != nil {
		l.Log.Warn("dropped a malformed event", "type", f.Type, "error", err)
	}
	if taken {
		l.saveSession(f.Sequence)
	}
	return nil
}

func (l *listener) begin(data json.RawMessage) error {
	var ready struct {
		ResumeURL   string     `json:"resume_gateway_url"`
		User        identified `json:"user"`
		Application identified `json:"application"`
	}
	if err := json.Unmarshal(data, &ready); err != nil {
		return err
	}
	s := &l.session
	s.ResumeURL, s.BotID = ready.ResumeURL, ready.User.ID
	s.ApplicationID = cmp.Or(l.applicationID, ready.Application.ID, ready.User.ID)
	return nil
}

// receive hands on what a person did, with all of the event but its Input.
func (l *listener) receive(data json.RawMessage, handle func(incoming, chat.Event)) (taken bool, err error) {
	var in incoming
	if err := json.Unmarshal(data, &in); err != nil {
		return false, err
	}
	user := cmp.Or(in.Author, in.User)
	if user == nil && in.Member != nil {
		user = in.Member.User
	}
	switch {
	case user == nil || !isID(user.ID) || in.ID == "":
		return false, errors.New("it names no sender or has no id")
	case user.Bot || user.System || in.WebhookID != "":
		return false, nil
	case in.Author != nil && in.Content == "": // in a server, a message has no content unless it mentions the bot
		return false, nil
	}
	event := chat.Event{ID: in.ID, From: chat.Sender{ID: approval.UserID(user.ID), Name: cmp.Or(user.GlobalName, user.Username)}, At: in.Timestamp}
	event.In.User = event.From.ID
	if in.GuildID != "" || in.Member != nil {
		if !isID(in.ChannelID) {
			return false, errors.New("it names no channel")
		}
		event.In = chat.Address{Room: chat.RoomID(in.ChannelID)}
	}
	handle(in, event)
	return true, nil
}

func (l *listener) message(in incoming, event chat.Event) {
	kind := discordgo.MessageType(in.Type)
	if kind != discordgo.MessageTypeDefault && kind != discordgo.MessageTypeReply {
		return
	}
	text := chat.Text{Body: in.Content}
	if in.Quote != nil && kind == discordgo.MessageTypeReply {
		text.ReplyTo = makeRef(in.ChannelID, in.Quote.MessageID)
	}
	bot := l.session.BotID
	l.tasks.Go(func() {
		if !event.In.Direct() {
			text.Root = l.threadRoot(l.ctx, in.ChannelID)
		}
		event.Input = chattext.Unmention(text, "<@"+bot+">", "<@!"+bot+">")
		if _, err := l.sink(l.ctx, event); err != nil {
			l.Log.Error("could not store a message", "event", event.ID, "error", err)
		}
	})
}

func (l *listener) interaction(in incoming, event chat.Event) {
	switch discordgo.InteractionType(in.Type) {
	case discordgo.InteractionMessageComponent:
		press := chat.Press{Token: in.Data.CustomID}
		if in.Message != nil {
			press.On = makeRef(in.ChannelID, in.Message.ID)
		}
		event.Input = press
	case discordgo.InteractionApplicationCommand:
		event.Input = chat.Text{Body: in.Data.text(), Root: in.Channel.root(in.ChannelID)}
	default:
		return
	}
	event.Inline = true
	l.tasks.Go(func() { l.answer(in, event) })
}

// answer replies to the person alone. The card itself is core's to edit.
func (l *listener) answer(in incoming, event chat.Event) {
	send := func(method, path string, body any) {
		inline.Show(l.ctx, l.Log, func(ctx context.Context) error {
			_, err := l.call(ctx, request{method: method, path: path, body: body, secret: in.Token})
			return err
		})
	}
	respond := func(kind discordgo.InteractionResponseType, data any) {
		send(http.MethodPost, "interactions/"+in.ID+"/"+string(in.Token)+"/callback", struct {
			Type discordgo.InteractionResponseType `json:"type"`
			Data any                               `json:"data,omitempty"`
		}{kind, data})
	}
	reply, held := inline.Ask(l.ctx, l.Log, l.sink, event, func() {
		respond(discordgo.InteractionResponseDeferredChannelMessageWithSource, struct {
			Flags discordgo.MessageFlags `json:"flags"`
		}{discordgo.MessageFlagsEphemeral})
	})

	body := render(reply)
	_, pressed := event.Input.(chat.Press)
	if body.Content == "" && pressed && !held {
		respond(discordgo.InteractionResponseDeferredMessageUpdate, nil)
		return
	}
	body.Content = cmp.Or(body.Content, "Nothing to report.") // Discord shows a failure unless it gets some text
	if held {
		send(http.MethodPatch, "webhooks/"+in.ApplicationID+"/"+string(in.Token)+"/messages/@original", body)
		return
	}
	body.Flags |= discordgo.MessageFlagsEphemeral
	respond(discordgo.InteractionResponseChannelMessageWithSource, body)
}
