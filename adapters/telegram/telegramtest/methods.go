package telegramtest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

type refusal struct {
	OK         bool   `json:"ok"`
	Code       int    `json:"error_code"`
	Text       string `json:"description"`
	Parameters object `json:"parameters,omitempty"`
}

func bad(text string) *refusal {
	return &refusal{Code: http.StatusBadRequest, Text: "Bad Request: " + text}
}

func refuse(fault adaptertest.Fault) *refusal {
	switch fault.Kind {
	case adaptertest.ServerError:
		return &refusal{Code: http.StatusInternalServerError, Text: "Internal Server Error"}
	case adaptertest.RateLimited:
		return &refusal{Code: http.StatusTooManyRequests, Text: "Too Many Requests", Parameters: object{"retry_after": int(fault.Wait.Seconds())}}
	case adaptertest.Refused:
		return &refusal{Code: http.StatusForbidden, Text: "Forbidden: bot was blocked by the user"}
	case adaptertest.Revoked:
		return &refusal{Code: http.StatusUnauthorized, Text: "Unauthorized"}
	}
	return nil
}

func (f *Fake) serve(w http.ResponseWriter, r *http.Request) {
	if result, no := f.dispatch(r); no != nil {
		adaptertest.WriteJSON(w, no.Code, no)
	} else {
		adaptertest.WriteJSON(w, http.StatusOK, object{"ok": true, "result": result})
	}
}

func (f *Fake) dispatch(r *http.Request) (any, *refusal) {
	method, to := r.PathValue("method"), destination(r)
	if method == "sendMessage" || method == "sendDocument" || method == "editMessageText" {
		if no := refuse(f.AttemptHTTP(r, to)); no != nil {
			return nil, no
		}
	}
	if r.PathValue("token") != "bot"+Token || f.Failing(adaptertest.Revoked, chat.Address{}) {
		return nil, refuse(adaptertest.Fault{Kind: adaptertest.Revoked})
	}
	if moved := f.successor(to.Room); moved != "" { // on every call that needs to write there
		no := bad("group chat was upgraded to a supergroup chat")
		no.Parameters = object{"migrate_to_chat_id": json.Number(moved)}
		return nil, no
	}
	switch method {
	case "getMe":
		return object{"id": 4242, "is_bot": true, "first_name": "Fake", "username": Username}, nil
	case "getWebhookInfo":
		return object{"url": f.webhookURL()}, nil
	case "getUpdates":
		return f.getUpdates(r)
	case "sendMessage", "sendDocument":
		return f.sendMessage(r, to)
	case "editMessageText":
		return f.editMessageText(r, to)
	case "setMyCommands":
		return f.setMyCommands(r)
	case "sendChatAction":
		if f.Failing(adaptertest.Refused, to) {
			return nil, refuse(adaptertest.Fault{Kind: adaptertest.Refused})
		}
		return true, nil
	case "answerCallbackQuery":
		if utf8.RuneCountInString(r.FormValue("text")) > 200 {
			return nil, bad("MESSAGE_TOO_LONG")
		}
		f.Answer(r.FormValue("callback_query_id"), r.FormValue("text"))
		return true, nil
	}
	return nil, &refusal{Code: http.StatusNotFound, Text: "Not Found"}
}

func (f *Fake) setMyCommands(r *http.Request) (any, *refusal) {
	var commands []struct{ Command, Description string }
	if json.Unmarshal([]byte(r.FormValue("commands")), &commands) != nil {
		return nil, bad("can't parse commands")
	}
	for _, c := range commands {
		if !commandName.MatchString(c.Command) || c.Description == "" || len(c.Description) > 256 {
			return nil, bad("BOT_COMMAND_INVALID")
		}
		f.Menu.Add(c.Command)
	}
	return true, nil
}

func destination(r *http.Request) chat.Address {
	id, thread := r.FormValue("chat_id"), chat.ThreadID(r.FormValue("message_thread_id"))
	if strings.HasPrefix(id, "-") {
		return chat.Address{Room: chat.RoomID(id), Thread: thread}
	}
	return chat.Address{User: approval.UserID(id), Thread: thread}
}

func (f *Fake) sendMessage(r *http.Request, to chat.Address) (any, *refusal) {
	switch _, err := strconv.ParseInt(r.FormValue("chat_id"), 10, 64); {
	case err != nil:
		return nil, bad("chat not found")
	case to.Thread == "1":
		return nil, bad("message thread not found")
	}
	m, no := content(r)
	if no != nil {
		return nil, no
	}
	m.To, m.ReplyTo = to, r.FormValue("reply_to_message_id")
	return wireMessage(f.Post(m).ID, to), nil
}

func (f *Fake) editMessageText(r *http.Request, in chat.Address) (any, *refusal) {
	old, found := f.Message(r.FormValue("message_id"))
	if !found || old.To.Conversation() != in {
		return nil, bad("message to edit not found")
	}
	next, no := content(r)
	if no != nil {
		return nil, no
	}
	if next.Text == old.Text && slices.Equal(next.Buttons, old.Buttons) {
		return nil, bad("message is not modified: specified new message content and reply markup are exactly the same")
	}
	f.Edit(old.ID, func(m *adaptertest.Message) { m.Text, m.Buttons, m.Fired = next.Text, next.Buttons, next.Fired })
	return wireMessage(old.ID, old.To), nil
}

var (
	commandName = regexp.MustCompile(`^[a-z0-9_]{1,32}$`)
	mention     = regexp.MustCompile(`\B@\w{3,}`)
	link        = regexp.MustCompile(`://|\w\.(com|org|net)\b`) // a bare domain is one too
)

func content(r *http.Request) (m adaptertest.Message, no *refusal) {
	textKey, entitiesKey, limit := "text", "entities", 4096
	if r.PathValue("method") == "sendDocument" {
		textKey, entitiesKey, limit = "caption", "caption_entities", 1024
		m.File = adaptertest.Upload(r, "document")
	}
	m.Text = r.FormValue(textKey)
	units := utf16.Encode([]rune(m.Text))
	switch {
	case strings.TrimSpace(m.Text) == "":
		return m, bad("message text is empty")
	case len(units) > limit:
		return m, bad("message is too long")
	}

	var entities []struct {
		Type           string
		Offset, Length int
	}
	if json.Unmarshal([]byte(cmp.Or(r.FormValue(entitiesKey), "[]")), &entities) != nil {
		return m, bad("can't parse entities")
	}
	for _, e := range entities[:min(len(entities), 100)] {
		if e.Offset < 0 || e.Length <= 0 || e.Offset+e.Length > len(units) {
			return m, bad("entity is out of the text's range")
		}
		if e.Type == "pre" || e.Type == "code" {
			clear(units[e.Offset : e.Offset+e.Length])
		}
	}
	outsideCode := string(utf16.Decode(units))
	m.Fired = mention.FindAllString(outsideCode, -1)
	if r.FormValue("parse_mode") != "" {
		m.Fired = append(m.Fired, "markup")
	}
	if !strings.Contains(r.FormValue("link_preview_options"), `"is_disabled":true`) && link.MatchString(outsideCode) {
		m.Fired = append(m.Fired, "link preview")
	}
	m.Buttons, no = buttons(r.FormValue("reply_markup"))
	return m, no
}

func buttons(markup string) ([]adaptertest.Button, *refusal) {
	if markup == "" {
		return nil, nil
	}
	var keyboard struct {
		Rows [][]struct {
			Text string `json:"text"`
			Data string `json:"callback_data"`
		} `json:"inline_keyboard"`
	}
	if json.Unmarshal([]byte(markup), &keyboard) != nil || keyboard.Rows == nil {
		return nil, bad(`field "inline_keyboard" must be an Array of Arrays`)
	}
	var all []adaptertest.Button
	for _, b := range slices.Concat(keyboard.Rows...) {
		if b.Data == "" || len(b.Data) > 64 {
			return nil, bad("BUTTON_DATA_INVALID")
		}
		all = append(all, adaptertest.Button{Label: b.Text, Value: b.Data})
	}
	return all, nil
}
