package qqbottest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const (
	maxText    = 3000 // QQ has a limit and does not publish it
	maxLabel   = 10
	maxButtons = 5 // in a row, and rows
)

var (
	links = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\w://|[\pL\d]\.(com|cn|net|org|io|sh|py|example)\b`) })
	tags  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<(@|#|qqbot-|emoji:)[^>]*>`) })
)

type wireMessage struct {
	Type     int `json:"msg_type"`
	Content  string
	Markdown struct{ Content string }
	Keyboard struct {
		Content struct {
			Rows []struct{ Buttons []wireButton }
		}
	}
	MessageID string `json:"msg_id"`
	EventID   string `json:"event_id"`
	Sequence  int    `json:"msg_seq"`
}

type wireButton struct {
	Look struct {
		Label   string
		Visited string `json:"visited_label"`
	} `json:"render_data"`
	Action struct {
		Type       int
		Data       string
		Permission struct{ Type int }
	}
}

func (f *Fake) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /app/getAppAccessToken", f.token)
	mux.HandleFunc("GET /websocket", f.socket)
	for pattern, serve := range map[string]func(*http.Request) (int, object){
		"GET /users/@me": func(*http.Request) (int, object) { return http.StatusOK, object{"username": "Fake bot"} },
		"GET /gateway": func(r *http.Request) (int, object) {
			return http.StatusOK, object{"url": "ws://" + r.Host + "/websocket"}
		},
		"POST /v2/users/{user}/messages":   f.send,
		"POST /v2/groups/{group}/messages": f.send,
		"PUT /interactions/{id}":           f.acknowledge,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			status, body := cmp.Or(f.currentRules().ExpiredStatus, http.StatusUnauthorized), object{"code": 11244, "message": "token not exist or expire"}
			if f.accepts(r.Header.Get("Authorization")) {
				status, body = serve(r)
			}
			adaptertest.WriteJSON(w, status, body)
		})
	}
	return mux
}

func failure(code int, message string) (int, object) {
	return http.StatusBadRequest, object{"err_code": code, "message": message}
}

func (f *Fake) token(w http.ResponseWriter, r *http.Request) {
	var in struct{ AppID, ClientSecret string }
	if json.NewDecoder(r.Body).Decode(&in) != nil || in.AppID != AppID || in.ClientSecret != Secret || f.Failing(adaptertest.Revoked, chat.Address{}) {
		adaptertest.WriteJSON(w, http.StatusOK, object{"code": 100016, "message": "invalid appid or secret"})
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tokens++
	adaptertest.WriteJSON(w, http.StatusOK, object{
		"access_token": tokenPrefix + strconv.Itoa(f.tokens), "expires_in": strconv.Itoa(cmp.Or(f.rules.TokenSeconds, 7200)),
	})
}

func (f *Fake) accepts(authorization string) bool {
	serial, ok := strings.CutPrefix(authorization, "QQBot "+tokenPrefix)
	n, err := strconv.Atoi(serial)
	f.mu.Lock()
	defer f.mu.Unlock()
	return ok && err == nil && n >= f.oldest && n <= f.tokens && !f.Failing(adaptertest.Revoked, chat.Address{})
}

// acknowledge records the code, such as "4" for not permitted, as the answer.
func (f *Fake) acknowledge(r *http.Request) (int, object) {
	var in struct{ Code *int }
	if json.NewDecoder(r.Body).Decode(&in) != nil || in.Code == nil {
		return failure(630001, "invalid parameter")
	}
	if f.currentRules().StallAnswers {
		<-r.Context().Done()
	}
	f.Answer(r.PathValue("id"), strconv.Itoa(*in.Code))
	return http.StatusOK, object{}
}

func (f *Fake) send(r *http.Request) (int, object) {
	raw, err := io.ReadAll(r.Body)
	var wire wireMessage
	if err != nil || json.Unmarshal(raw, &wire) != nil {
		return failure(12002, "request invalid")
	}
	m := adaptertest.Message{To: chat.Address{User: approval.UserID(r.PathValue("user"))}, Text: wire.Content}
	if group := r.PathValue("group"); group != "" {
		m.To.Room = chat.RoomID(groupPrefix + group)
	}
	text, rules := wire.Content+wire.Markdown.Content, f.currentRules()
	if wire.Type == 2 {
		m.Text, m.Fired = adaptertest.ReadFenced(wire.Markdown.Content)
	}
	m.Fired = append(m.Fired, tags().FindAllString(text, -1)...)
	var fits bool
	m.Buttons, fits = wire.buttons()
	switch {
	case m.Text == "" || wire.Type == 2 && wire.Content != "" || wire.Type != 2 && len(m.Buttons) > 0:
		return failure(22006, "the type does not match the content")
	case wire.Type == 2 && rules.NoMarkdown:
		return failure(40034012, "native Markdown is not allowed")
	case !fits:
		return failure(40034029, "the keyboard is over its limits")
	case len(text) > maxText:
		return failure(40054007, "the message is too long")
	case !rules.AnyLink && links().MatchString(text):
		return failure(40054010, "URLs are not allowed")
	}
	switch f.AttemptHTTP(r, m.To).Kind {
	case adaptertest.ServerError:
		return http.StatusInternalServerError, object{"err_code": 50055001, "message": "try again later"}
	case adaptertest.RateLimited:
		return failure(40034100, "too many unprompted messages")
	case adaptertest.Refused:
		return failure(40054013, "the user refuses messages")
	}
	if code := f.spend(wire, m.To); code != 0 {
		return failure(code, "the message may not be sent")
	}
	id := f.Post(m).ID
	return http.StatusOK, object{"id": id, "ext_info": object{"ref_idx": indexOf(id)}}
}

func indexOf(id string) string { return "REFIDX_" + id + "==" }

// spend counts a reply against what it answers, and returns an error code if that does not allow it.
func (f *Fake) spend(wire wireMessage, to chat.Address) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := "msg_id " + wire.MessageID
	if wire.EventID != "" {
		key = "event_id " + wire.EventID
	}
	unprompted := wire.MessageID == "" && wire.EventID == ""
	switch c := f.cues[key]; {
	case unprompted && f.rules.NoUnprompted:
		return 40034105
	case unprompted:
	case c == nil || c.in != to:
		return 40034005
	case c.left == 0:
		return 40034128
	case c.sequence[wire.Sequence]:
		return 40054005
	default:
		c.left--
		c.sequence[wire.Sequence] = true
	}
	return 0
}

func (w wireMessage) buttons() (buttons []adaptertest.Button, fits bool) {
	rows := w.Keyboard.Content.Rows
	fits = len(rows) <= maxButtons
	for _, row := range rows {
		for _, b := range row.Buttons {
			label := b.Look.Label
			fits = fits && len(row.Buttons) <= maxButtons && utf8.RuneCountInString(label) <= maxLabel && b.Look.Visited != ""
			if label == "Always" {
				label = approval.AllowAlways.Label()
			}
			if b.Action.Type == 1 && b.Action.Permission.Type == 2 { // a callback that anybody may press
				buttons = append(buttons, adaptertest.Button{Label: label, Value: b.Action.Data})
			}
		}
	}
	return buttons, fits
}
