package telegram

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"unicode"

	tgbotapi "github.com/go-telegram-bot-api/telegram-bot-api/v5"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/inline"
	"approvalbot/core/chat"
)

const pollSeconds = 25

// The library's own types predate topics.
type (
	update struct {
		ID       int64     `json:"update_id"`
		Message  *message  `json:"message"`
		Callback *callback `json:"callback_query"`
	}
	message struct {
		ID   int64          `json:"message_id"`
		From *tgbotapi.User `json:"from"`
		Chat struct {
			ID int64 `json:"id"`
		} `json:"chat"`
		Text    string `json:"text"`
		InTopic bool   `json:"is_topic_message"`
		Topic   int64  `json:"message_thread_id"`
		ReplyTo *struct {
			ID int64 `json:"message_id"`
		} `json:"reply_to_message"`
		// With any of these, From did not write the text, or is a stand-in.
		SenderChat    *struct{} `json:"sender_chat"`
		ForwardOrigin *struct{} `json:"forward_origin"`
		ViaBot        *struct{} `json:"via_bot"`
	}
	callback struct {
		ID      string         `json:"id"`
		From    *tgbotapi.User `json:"from"`
		Message *message       `json:"message"`
		Data    string         `json:"data"`
	}
)

// listener is one run of Listen.
type listener struct {
	*adapter
	sink  chat.Sink
	tasks sync.WaitGroup
}

func (a *adapter) Listen(ctx context.Context, sink chat.Sink, ready func()) error {
	name, err := a.username(ctx)
	if err != nil {
		return err
	}
	a.mention.Store(new("@" + name))
	l := &listener{adapter: a, sink: sink}
	defer l.tasks.Wait()
	// The first poll returns at once, so that a conflict is never reported as ready.
	if err := l.poll(ctx, 0); err != nil {
		return err
	}
	ready()
	if !a.hasMenu.Load() {
		listening, stop := context.WithCancel(ctx)
		defer stop()
		l.tasks.Go(func() { a.setMenu(listening) })
	}
	for {
		if err := l.poll(ctx, pollSeconds); err != nil {
			return err
		}
	}
}

// poll confirms what is stored, and handles what comes next.
func (l *listener) poll(ctx context.Context, seconds int) error {
	params := tgbotapi.Params{"timeout": strconv.Itoa(seconds), "allowed_updates": `["message","callback_query"]`}
	params.AddNonZero64("offset", l.offset.Load())
	var batch []json.RawMessage
	if _, err := l.call(ctx, "getUpdates", params, &batch); err != nil {
		return err
	}
	// The old offset is no floor: after a quiet week Telegram numbers updates afresh.
	var next int64
	// One at a time, because of two answers that arrive together the first must win.
	for _, raw := range batch {
		id, err := l.handle(ctx, raw)
		if err != nil {
			return fmt.Errorf("storing update %d: %w", id, err)
		}
		next = max(next, id+1)
		l.offset.Store(next)
	}
	return nil
}

func (l *listener) handle(ctx context.Context, raw json.RawMessage) (id int64, err error) {
	var u update
	var event chat.Event
	// A field of the wrong type leaves the id decoded, so the update is still confirmed.
	err = json.Unmarshal(raw, &u)
	if err == nil {
		event, err = u.event(*l.mention.Load())
	}
	if err != nil {
		l.Log.Warn("dropped a malformed update", "id", u.ID, "error", err)
	}
	if event.Input == nil {
		return u.ID, nil
	}
	reply, err := l.sink(ctx, event)
	if err == nil && event.Inline {
		l.tasks.Go(func() { l.answer(ctx, u.Callback.ID, reply) })
	}
	return u.ID, err
}

// answer stops the button's spinner. The decision stands whether or not it arrives.
func (l *listener) answer(ctx context.Context, callbackID string, reply chat.Reply) {
	params := tgbotapi.Params{"callback_query_id": callbackID}
	params.AddNonEmpty("text", chattext.Clip(reply.Message.Text(), maxAnswer))
	params.AddBool("show_alert", reply.Outcome != chat.Done && reply.Outcome != chat.Ignored)
	inline.Show(ctx, l.Log, func(ctx context.Context) error {
		_, err := l.call(ctx, "answerCallbackQuery", params, nil)
		return err
	})
}

// event translates u. The event has no Input if u is none of our business.
func (u update) event(mention string) (chat.Event, error) {
	event := chat.Event{ID: strconv.FormatInt(u.ID, 10)}
	var from *tgbotapi.User
	var in *message
	switch m := u.Message; {
	case u.Callback != nil:
		from, in = u.Callback.From, u.Callback.Message
		press := chat.Press{Token: chat.Token(u.Callback.Data)}
		if in != nil {
			press.On = makeRef(strconv.FormatInt(in.Chat.ID, 10), in.ID)
		}
		event.Input, event.Inline = press, true
	case m != nil && m.Text != "" && m.SenderChat == nil && m.ForwardOrigin == nil && m.ViaBot == nil:
		from, in = m.From, m
		event.Input = m.typed(mention)
	default:
		return chat.Event{}, nil
	}
	switch {
	case from == nil || from.ID <= 0:
		return chat.Event{}, errors.New("it names no sender")
	case from.IsBot:
		return chat.Event{}, nil
	}
	event.From = chat.Sender{ID: userID(from.ID), Name: strings.TrimSpace(from.FirstName + " " + from.LastName)}
	chatID, topicID := from.ID, int64(0)
	if in != nil && in.Chat.ID < 0 {
		chatID = in.Chat.ID
	}
	if in != nil && in.InTopic { // a plain reply has a thread id too
		topicID = in.Topic
	}
	event.In = address(chatID, topicID)
	return event, nil
}

// typed takes the bot's name out of a message. It returns nil for another bot's command.
func (m *message) typed(mention string) chat.Input {
	text := chat.Text{Body: m.Text}
	// Whatever is written in a topic counts as a reply to the message that made the topic.
	if m.ReplyTo != nil && (!m.InTopic || m.ReplyTo.ID != m.Topic) {
		text.ReplyTo = makeRef(strconv.FormatInt(m.Chat.ID, 10), m.ReplyTo.ID)
	}
	text = chattext.Unmention(text, mention)
	end := strings.IndexFunc(text.Body, unicode.IsSpace)
	if end < 0 {
		end = len(text.Body)
	}
	at := strings.IndexByte(text.Body[:end], '@')
	switch {
	case at < 0 || strings.LastIndexByte(text.Body[:end], '/') != 0: // such as the path /node_modules/@types
	case strings.EqualFold(text.Body[at:end], mention):
		text.Body = text.Body[:at] + text.Body[end:]
	default:
		return nil
	}
	return text
}
