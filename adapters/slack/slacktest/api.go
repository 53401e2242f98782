package slacktest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

func (f *Fake) serveAPI(w http.ResponseWriter, r *http.Request) {
	method, to := r.PathValue("method"), addressOf(cmp.Or(r.FormValue("channel"), r.FormValue("channel_id")))
	token, want := cmp.Or(r.FormValue("token"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")), BotToken
	var fault adaptertest.Fault
	switch method {
	case "chat.postMessage", "chat.update", "files.completeUploadExternal":
		fault = f.AttemptHTTP(r, chat.Address{User: to.User, Room: to.Room, Thread: chat.ThreadID(r.FormValue("thread_ts"))})
	case "apps.connections.open":
		want = AppToken
	}

	answer, refusal := object{}, ""
	switch {
	case fault.Kind == adaptertest.ServerError:
		http.Error(w, "<h1>Server Error</h1>", http.StatusInternalServerError)
		return
	case fault.Kind == adaptertest.RateLimited:
		w.Header().Set("Retry-After", strconv.Itoa(int(fault.Wait.Seconds())))
		adaptertest.WriteJSON(w, http.StatusTooManyRequests, object{"ok": false, "error": "ratelimited"})
		return
	case fault.Kind == adaptertest.Refused:
		refusal = "channel_not_found"
	case fault.Kind == adaptertest.Revoked, f.Failing(adaptertest.Revoked, chat.Address{}):
		refusal = "token_revoked"
	case token != want:
		refusal = "invalid_auth"
	default:
		answer, refusal = f.dispatch(r, method, to)
	}
	if refusal != "" {
		answer = object{"error": refusal}
	}
	answer["ok"] = refusal == ""
	adaptertest.WriteJSON(w, http.StatusOK, answer)
}

func (f *Fake) dispatch(r *http.Request, method string, to chat.Address) (answer object, refusal string) {
	switch method {
	case "auth.test":
		return object{"user": "fake", "user_id": BotID}, ""
	case "apps.connections.open":
		return object{"url": "ws" + strings.TrimPrefix(f.URL, "http") + "/socket?ticket=" + ticket}, ""
	case "conversations.open":
		dm := chat.Address{User: approval.UserID(r.FormValue("users"))}
		if f.Failing(adaptertest.Refused, dm) {
			return nil, "user_disabled"
		}
		return object{"channel": object{"id": channelOf(dm)}}, ""
	case "conversations.info":
		return object{"channel": object{"id": to.Room, "is_channel": true, "is_member": !f.Failing(adaptertest.Refused, to)}}, ""
	case "files.getUploadURLExternal":
		id := "F" + strconv.FormatInt(f.posts.Add(1), 10)
		return object{"file_id": id, "upload_url": f.URL + "/upload/" + id}, ""
	case "files.completeUploadExternal":
		return f.share(r, to)
	case "chat.postMessage", "chat.update", "chat.postEphemeral":
		return f.write(r, method, to)
	}
	return nil, "unknown_method"
}

func (f *Fake) share(r *http.Request, to chat.Address) (answer object, refusal string) {
	var files []struct{ ID string }
	m, refusal := display(r.FormValue("blocks"))
	if json.Unmarshal([]byte(r.FormValue("files")), &files) != nil || len(files) != 1 || refusal != "" {
		return nil, "invalid_arguments"
	}
	file, found := f.uploads.LoadAndDelete(files[0].ID)
	if !found {
		return nil, "file_not_found"
	}
	m.To, m.File = to, file.(chat.File)
	m.To.Thread = chat.ThreadID(r.FormValue("thread_ts"))
	f.Post(m)
	return object{"files": []object{{"id": files[0].ID}}}, ""
}

func (f *Fake) write(r *http.Request, method string, to chat.Address) (answer object, refusal string) {
	m, refusal := display(r.FormValue("blocks"))
	text := r.FormValue("text")
	switch {
	case refusal != "":
		return nil, refusal
	case text == "":
		return nil, "no_text"
	case len(text) > 4000:
		return nil, "msg_too_long"
	}
	if strings.Contains(text, "<") || r.FormValue("link_names") != "" || r.FormValue("parse") != "none" {
		m.Fired = append(m.Fired, "mention")
	}
	if strings.Contains(text, "://") && (r.FormValue("unfurl_links") != "false" || r.FormValue("unfurl_media") != "false") {
		m.Fired = append(m.Fired, "link preview")
	}

	switch method {
	case "chat.postMessage":
		m.ID, m.To = fmt.Sprintf("%d.000100", 1800000000+f.posts.Add(1)), to
		m.To.Thread = chat.ThreadID(r.FormValue("thread_ts"))
		m.Raw = []byte(r.FormValue("reply_broadcast"))
		f.Post(m)
	case "chat.update":
		m.ID = r.FormValue("ts")
		if old, found := f.Message(m.ID); !found || old.To.Conversation() != to {
			return nil, "message_not_found"
		}
		f.Edit(m.ID, func(old *adaptertest.Message) {
			old.Text, old.Buttons, old.Fired, old.Time = m.Text, m.Buttons, m.Fired, m.Time
		})
	default:
		if f.Failing(adaptertest.Refused, to) {
			return nil, "channel_not_found"
		}
		// A private message names no event, so it goes to the person's latest.
		if act, found := f.awaiting.Load(approval.UserID(r.FormValue("user"))); found {
			f.Answer(act.(string), m.Text)
		}
	}
	return object{"channel": channelOf(to), "ts": m.ID}, ""
}

// element is a block, or any part of one.
type element struct {
	Type      string
	Text      json.RawMessage
	Value     string
	ActionID  string `json:"action_id"`
	Timestamp int64
	Elements  []element
}

// display reads blocks as a person would. Any kind of element but literal text and buttons counts as fired.
func display(blocks string) (m adaptertest.Message, refusal string) {
	var all []element
	if json.Unmarshal([]byte(blocks), &all) != nil || len(all) > 50 {
		return m, "invalid_blocks"
	}
	if len(blocks) > 13000 {
		return m, "msg_blocks_too_long"
	}
	var lines []string
	actions := map[string]bool{}
	var walk func([]element) bool
	walk = func(elements []element) bool {
		for _, e := range elements {
			switch e.Type {
			case "rich_text", "rich_text_section", "rich_text_preformatted", "actions":
				if e.Type == "actions" && len(e.Elements) > 25 || !walk(e.Elements) {
					return false
				}
			case "text":
				var line string
				if json.Unmarshal(e.Text, &line) != nil || line == "" {
					return false
				}
				lines = append(lines, line)
			case "date":
				m.Time = time.Unix(e.Timestamp, 0)
			case "button":
				var label struct{ Type, Text string }
				if json.Unmarshal(e.Text, &label) != nil || label.Type != "plain_text" ||
					utf8.RuneCountInString(label.Text) > 75 || len(e.Value) > 2000 || actions[e.ActionID] {
					return false
				}
				actions[e.ActionID] = true
				m.Buttons = append(m.Buttons, adaptertest.Button{Label: label.Text, Value: e.Value})
			default:
				m.Fired = append(m.Fired, e.Type)
			}
		}
		return len(elements) > 0
	}
	if !walk(all) {
		return m, "invalid_blocks"
	}
	m.Text = strings.Join(lines, "\n")
	return m, ""
}
