package discordtest

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/chat"
)

type refusal struct {
	status     int
	Code       int     `json:"code"`
	Message    string  `json:"message"`
	RetryAfter float64 `json:"retry_after,omitempty"`
}

var (
	unauthorized   = &refusal{status: http.StatusUnauthorized, Message: "401: Unauthorized"}
	invalidForm    = &refusal{status: http.StatusBadRequest, Code: 50035, Message: "Invalid Form Body"}
	emptyMessage   = &refusal{status: http.StatusBadRequest, Code: 50006, Message: "Cannot send an empty message"}
	noPermission   = &refusal{status: http.StatusForbidden, Code: 50013, Message: "Missing Permissions"}
	unknownMessage = &refusal{status: http.StatusNotFound, Code: 10008, Message: "Unknown Message"}
)

func refuse(fault adaptertest.Fault, to chat.Address) *refusal {
	switch {
	case fault.Kind == adaptertest.ServerError:
		return &refusal{status: http.StatusInternalServerError, Message: "500: Internal Server Error"}
	case fault.Kind == adaptertest.RateLimited:
		return &refusal{status: http.StatusTooManyRequests, Message: "You are being rate limited.", RetryAfter: fault.Wait.Seconds()}
	case fault.Kind == adaptertest.Refused && to.Direct():
		return &refusal{status: http.StatusForbidden, Code: 50007, Message: "Cannot send messages to this user"}
	case fault.Kind == adaptertest.Refused:
		return noPermission
	case fault.Kind == adaptertest.Revoked:
		return unauthorized
	}
	return nil
}

type endpoint func(r *http.Request, body []byte) (any, *refusal)

func (f *Fake) route(mux *http.ServeMux) {
	for pattern, handle := range map[string]endpoint{
		"GET gateway":   func(*http.Request, []byte) (any, *refusal) { return object{"url": f.socketURL()}, nil },
		"GET users/@me": f.authorized(func(*http.Request, []byte) (any, *refusal) { return object{"id": BotID, "username": "fake"}, nil }),

		"GET applications/@me":                               f.authorized(f.application),
		"GET applications/" + BotID + "/commands":            f.authorized(f.listCommands),
		"POST applications/" + BotID + "/commands":           f.authorized(f.addCommand),
		"POST users/@me/channels":                            f.authorized(f.openDM),
		"GET channels/{channel}":                             f.authorized(f.describeChannel),
		"POST channels/{channel}/messages/{message}/threads": f.authorized(f.openThread),
		"GET channels/{channel}/messages/{message}":          f.authorized(f.describeMessage),
		"POST channels/{channel}/messages":                   f.attempted(f.authorized(f.send)),
		"PATCH channels/{channel}/messages/{message}":        f.attempted(f.authorized(f.edit)),
		"DELETE channels/{channel}/messages/{message}":       f.attempted(f.authorized(f.edit)),

		"POST interactions/{id}/{token}/callback":                 f.callback,
		"PATCH webhooks/" + BotID + "/{token}/messages/@original": f.editAnswer,
	} {
		mux.HandleFunc(strings.Replace(pattern, " ", " /api/v9/", 1), func(w http.ResponseWriter, r *http.Request) {
			body := []byte(r.FormValue("payload_json"))
			if len(body) == 0 {
				body, _ = io.ReadAll(r.Body) // a cut body fails to decode
			}
			switch result, no := handle(r, body); {
			case no != nil:
				adaptertest.WriteJSON(w, no.status, no)
			case result == nil:
				w.WriteHeader(http.StatusNoContent)
			default:
				adaptertest.WriteJSON(w, http.StatusOK, result)
			}
		})
	}
}

func (f *Fake) authorized(next endpoint) endpoint {
	return func(r *http.Request, body []byte) (any, *refusal) {
		if r.Header.Get("Authorization") != "Bot "+Token || f.Failing(adaptertest.Revoked, chat.Address{}) {
			return nil, unauthorized
		}
		return next(r, body)
	}
}

func (f *Fake) attempted(next endpoint) endpoint {
	return func(r *http.Request, body []byte) (any, *refusal) {
		to := addressOf(r.PathValue("channel"))
		if no := refuse(f.AttemptHTTP(r, to), to); no != nil {
			return nil, no
		}
		return next(r, body)
	}
}

func (f *Fake) application(*http.Request, []byte) (any, *refusal) {
	if f.HasEndpoint.Load() {
		return object{"id": BotID, "interactions_endpoint_url": "https://example.com/interactions"}, nil
	}
	return object{"id": BotID, "interactions_endpoint_url": nil}, nil
}

func (f *Fake) listCommands(*http.Request, []byte) (any, *refusal) {
	all := []any{}
	for _, command := range f.commands.Range {
		all = append(all, command)
	}
	return all, nil
}

var commandName = regexp.MustCompile(`^[-_a-z0-9]{1,32}$`)

func (f *Fake) addCommand(_ *http.Request, body []byte) (any, *refusal) {
	type named struct{ Name, Description string }
	var command struct {
		named
		Options []named
	}
	if json.Unmarshal(body, &command) != nil {
		return nil, invalidForm
	}
	for _, part := range append(command.Options, command.named) {
		if !commandName.MatchString(part.Name) || !within(part.Description, 100) {
			return nil, invalidForm
		}
	}
	f.commands.Store(command.Name, json.RawMessage(body))
	f.Commands.Add(command.Name)
	return json.RawMessage(body), nil
}

func (f *Fake) openDM(_ *http.Request, body []byte) (any, *refusal) {
	var in struct {
		Recipient string `json:"recipient_id"`
	}
	if json.Unmarshal(body, &in) != nil || in.Recipient == "" {
		return nil, invalidForm
	}
	f.Opens.Add(1)
	return object{"id": dmPrefix + in.Recipient, "type": 1}, nil
}

func (f *Fake) openThread(r *http.Request, body []byte) (any, *refusal) {
	var in struct{ Name string }
	channel, message := r.PathValue("channel"), r.PathValue("message")
	switch {
	case json.Unmarshal(body, &in) != nil || !within(in.Name, 100):
		return nil, invalidForm
	case f.Restricted.Load():
		return nil, noPermission
	case strings.HasPrefix(channel, "30000"): // those of Fake.Thread
		return nil, &refusal{status: http.StatusBadRequest, Code: 50024, Message: "Cannot execute action on this channel type"}
	}
	if _, exists := f.parents.LoadOrStore(message, channel); exists {
		return nil, &refusal{status: http.StatusBadRequest, Code: 160004, Message: "A thread has already been created for this message"}
	}
	return object{"id": message}, nil
}

func (f *Fake) describeChannel(r *http.Request, _ []byte) (any, *refusal) {
	return f.channel(r.PathValue("channel")), nil
}

// channel describes a channel. The parent of one that is no thread is its category.
func (f *Fake) channel(id string) object {
	if parent, isThread := f.parents.Load(id); isThread {
		return object{"type": 11, "parent_id": parent}
	}
	if addressOf(id).Direct() {
		return object{"type": 1}
	}
	return object{"type": 0, "parent_id": guildID}
}

func (f *Fake) describeMessage(r *http.Request, _ []byte) (any, *refusal) {
	m, found := f.Message(r.PathValue("message"))
	if !found || m.Deleted {
		return nil, unknownMessage
	}
	rows := []object{}
	if len(m.Buttons) > 0 {
		rows = append(rows, object{"type": 1})
	}
	return object{"id": m.ID, "components": rows}, nil
}

func (f *Fake) send(r *http.Request, body []byte) (any, *refusal) {
	in, m, no := decodeMessage(body)
	if no != nil {
		return nil, no
	}
	to := addressOf(r.PathValue("channel"))
	m.To, m.ReplyTo, m.File = to, in.Reference.MessageID, adaptertest.Upload(r, "files[0]")
	restricted := f.Restricted.Load() && !to.Direct()
	if restricted && m.File.Name != "" {
		return nil, noPermission
	}
	if restricted && m.ReplyTo != "" {
		return nil, &refusal{status: http.StatusBadRequest, Code: 160002, Message: "Cannot reply without permission to read message history"}
	}
	id, repeated := f.nonces.Load(in.Nonce)
	if !repeated || !in.EnforceNonce {
		m.ID = strconv.FormatInt(400000000000000000+f.posts.Add(1), 10)
		id = f.Post(m).ID
		f.nonces.Store(in.Nonce, id)
	}
	return object{"id": id, "channel_id": r.PathValue("channel")}, nil
}

func (f *Fake) edit(r *http.Request, body []byte) (any, *refusal) {
	old, found := f.Message(r.PathValue("message"))
	if !found || old.Deleted || channelOf(old.To) != r.PathValue("channel") {
		return nil, unknownMessage
	}
	if r.Method == http.MethodDelete {
		f.Edit(old.ID, func(m *adaptertest.Message) { m.Deleted, m.Text, m.Buttons = true, "", nil })
		return nil, nil
	}
	in, next, no := decodeMessage(body)
	if no != nil {
		return nil, no
	}
	f.Edit(old.ID, func(m *adaptertest.Message) {
		m.Text, m.Fired, m.Time = next.Text, next.Fired, next.Time
		if in.Components != nil {
			m.Buttons = next.Buttons
		}
	})
	return object{"id": old.ID}, nil
}

func (f *Fake) callback(r *http.Request, body []byte) (any, *refusal) {
	const ephemeral = 1 << 6
	var in struct {
		Type int
		Data json.RawMessage
	}
	id := r.PathValue("id")
	if json.Unmarshal(body, &in) != nil || r.PathValue("token") != interactionSecret+id {
		return nil, invalidForm
	}
	if _, again := f.answered.LoadOrStore(id, true); again {
		return nil, &refusal{status: http.StatusBadRequest, Code: 40060, Message: "Interaction has already been acknowledged."}
	}
	f.Confirm(id)
	switch data, m, no := decodeMessage(in.Data); {
	case in.Type == 6:
		f.Answer(id, "")
	case data.Flags&ephemeral == 0:
		return nil, invalidForm // Discord would show it to everybody, which no test wants
	case in.Type == 5:
		f.Deferred.Add(id)
	case no != nil:
		return nil, no
	default:
		f.Answer(id, m.Text)
	}
	return nil, nil
}

func (f *Fake) editAnswer(r *http.Request, body []byte) (any, *refusal) {
	id := strings.TrimPrefix(r.PathValue("token"), interactionSecret)
	if _, acknowledged := f.answered.Load(id); !acknowledged {
		return nil, unknownMessage
	}
	_, m, no := decodeMessage(body)
	if no == nil {
		f.Answer(id, m.Text)
	}
	return object{}, no
}

func within(text string, limit int) bool { return text != "" && utf8.RuneCountInString(text) <= limit }
