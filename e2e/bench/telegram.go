//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const botUser = `{"id":4242,"is_bot":true,"first_name":"Bench","username":"bench_bot"}`

// telegram is a Bot API that notes when each call arrives. Unlike the tests' fake it
// checks nothing and takes JSON as well as forms, so that it costs both sides as little.
type telegram struct {
	*httptest.Server
	polled moment

	mu    sync.Mutex
	chats map[int]*room
	// cards counts the rooms there have been, which numbers their cards.
	cards int
	// updates holds every tap. An update's id is its index and one.
	updates []string
	// arrival closes at the next tap.
	arrival chan struct{}
}

// room is one chat, which gets one card.
type room struct {
	id, cardID             int
	called, carded, edited moment
	// card is the message as JSON, and allow the data of its "Allow once" button.
	card, allow string
}

// moment is the first time that something happened.
type moment struct {
	at     time.Time
	passed chan struct{}
}

func newMoment() moment { return moment{passed: make(chan struct{})} }

// mark needs the telegram's lock.
func (m *moment) mark(at time.Time) {
	if m.at.IsZero() {
		m.at = at
		close(m.passed)
	}
}

func (m *moment) await(ctx context.Context) error {
	select {
	case <-m.passed:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for a Telegram call: %w", ctx.Err())
	}
}

func newTelegram() *telegram {
	t := &telegram{polled: newMoment(), chats: map[int]*room{}, arrival: make(chan struct{})}
	t.Server = httptest.NewServer(t)
	return t
}

// clear returns each approver's chat, ready for another card.
func (t *telegram) clear() (rooms []*room) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id := firstChat; id < firstChat+approvers; id++ {
		t.cards++
		t.chats[id] = &room{id: id, cardID: t.cards, called: newMoment(), carded: newMoment(), edited: newMoment()}
		rooms = append(rooms, t.chats[id])
	}
	return rooms
}

// tap has a chat's own user press "Allow once" on its card, and returns when that was.
func (t *telegram) tap(ctx context.Context, r *room) (time.Time, error) {
	if err := r.carded.await(ctx); err != nil {
		return time.Time{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.updates = append(t.updates, fmt.Sprintf(`{"update_id":%d,"callback_query":{"id":"q%[1]d","chat_instance":"1",`+
		`"from":{"id":%d,"is_bot":false,"first_name":"Approver"},"message":%s,"data":%q}}`, len(t.updates)+1, r.id, r.card, r.allow))
	now := time.Now()
	close(t.arrival)
	t.arrival = make(chan struct{})
	return now, nil
}

type params struct {
	Chat    json.Number     `json:"chat_id"`
	Offset  json.Number     `json:"offset"`
	Timeout json.Number     `json:"timeout"`
	Text    string          `json:"text"`
	Markup  json.RawMessage `json:"reply_markup"`
}

func whole(n json.Number) int {
	i, _ := strconv.Atoi(string(n)) // an absent one is zero
	return i
}

func parseParams(body []byte) (p params, err error) {
	if len(body) > 0 && body[0] == '{' {
		err = json.Unmarshal(body, &p)
		return p, err
	}
	form, err := url.ParseQuery(string(body))
	return params{
		Chat: json.Number(form.Get("chat_id")), Offset: json.Number(form.Get("offset")), Timeout: json.Number(form.Get("timeout")),
		Text: form.Get("text"), Markup: json.RawMessage(form.Get("reply_markup")),
	}, err
}

func (t *telegram) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	arrived := time.Now()
	p, malformed := parseParams(body)
	err = errors.Join(err, malformed)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var result string
	switch method := path.Base(r.URL.Path); method {
	case "getUpdates":
		result = t.poll(r.Context(), p, arrived)
	case "getMe":
		result = botUser
	case "getWebhookInfo":
		result = `{"url":"","pending_update_count":0}`
	case "getMyCommands":
		result = "[]"
	default:
		result = t.post(method, p, arrived)
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"ok":true,"result":%s}`, result)
}

func (t *telegram) poll(ctx context.Context, p params, arrived time.Time) string {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(whole(p.Timeout))*time.Second)
	defer cancel()
	for {
		t.mu.Lock()
		t.polled.mark(arrived)
		fresh, arrival := t.updates[min(max(whole(p.Offset), 1)-1, len(t.updates)):], t.arrival
		t.mu.Unlock()
		if len(fresh) > 0 || ctx.Err() != nil {
			return "[" + strings.Join(fresh, ",") + "]"
		}
		select {
		case <-arrival:
		case <-ctx.Done():
		}
	}
}

func (t *telegram) post(method string, p params, arrived time.Time) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.chats[whole(p.Chat)]
	if r == nil {
		return "true"
	}
	r.called.mark(arrived)
	if !strings.Contains(method, "Message") {
		return "true"
	}
	text, _ := json.Marshal(p.Text) // a string always encodes
	message := fmt.Sprintf(`{"message_id":%d,"date":%d,"from":%s,"chat":{"id":%d,"type":"private"},"text":%s,"reply_markup":%s}`,
		r.cardID, arrived.Unix(), botUser, r.id, text, cmp.Or(string(p.Markup), `{"inline_keyboard":[]}`))
	if method != "sendMessage" {
		r.edited.mark(arrived)
	} else if data := allowOnce(p.Markup); data != "" {
		r.card, r.allow = message, data
		r.carded.mark(arrived)
	}
	return message
}

func allowOnce(markup []byte) string {
	var keyboard struct {
		Rows [][]struct {
			Text string `json:"text"`
			Data string `json:"callback_data"`
		} `json:"inline_keyboard"`
	}
	_ = json.Unmarshal(markup, &keyboard) // a message with no buttons is no card
	for _, button := range slices.Concat(keyboard.Rows...) {
		if strings.EqualFold(button.Text, "Allow once") {
			return button.Data
		}
	}
	return ""
}
