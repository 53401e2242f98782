package signaltest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf16"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const maxBody = 2000

type params struct {
	Account                       approval.UserID
	Recipient, GroupID, TextStyle []string
	Message, QuoteAuthor          string
	EditTimestamp, QuoteTimestamp int64
	NotifySelf                    bool
	Mention, Attachment           []string
	PreviewURL                    string
}

type failure struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data"`
}

// Posted is what only Signal knows of a message.
type Posted struct {
	// Monospaced are the runs of text in that style.
	Monospaced []string
	NotifySelf bool
}

// Read returns that part of a message that the fake recorded.
func Read(m adaptertest.Message) (p Posted) {
	if err := json.Unmarshal(m.Raw, &p); err != nil {
		panic(err)
	}
	return p
}

func (f *Fake) rpc(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Content-Type") != "application/json" {
		w.WriteHeader(http.StatusUnsupportedMediaType)
		return
	}
	var call struct {
		ID     json.RawMessage
		Method string
		Params params
	}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil || call.ID == nil {
		w.WriteHeader(http.StatusCreated) // a notification gets no answer
		return
	}
	answer := object{"jsonrpc": "2.0", "id": call.ID}
	if result, failed := f.run(r, call.Method, call.Params); failed != nil {
		answer["error"] = failed
	} else {
		answer["result"] = result
	}
	adaptertest.WriteJSON(w, http.StatusOK, answer)
}

func (f *Fake) run(r *http.Request, method string, p params) (any, *failure) {
	results := []object{}
	switch {
	case p.Account != Account:
		return nil, &failure{Code: -32602, Message: "Specified account does not exist"}
	case f.Failing(adaptertest.Revoked, chat.Address{}):
		return nil, &failure{Code: -3, Message: "[401] Authorization failed!"}
	case method == "send":
		return f.send(r, p)
	case method == "listDevices":
		results = append(results, object{"id": 1})
		if f.HasPhone.Load() {
			results = append(results, object{"id": 2})
		}
	case method == "getUserStatus":
		for _, number := range p.Recipient {
			status := object{"recipient": number, "number": number, "uuid": uuidOf(approval.UserID(number)), "isRegistered": true}
			if f.isStranger(approval.UserID(number)) {
				status["uuid"] = strings.Replace(uuidOf(approval.UserID(number)), "abcdef", "fedcba", 1) // the number's own UUID
			}
			if f.Failing(adaptertest.Refused, chat.Address{User: approval.UserID(number)}) {
				status["uuid"], status["isRegistered"] = nil, false
			}
			results = append(results, status)
		}
	case method == "listGroups":
		for _, id := range p.GroupID {
			results = append(results, object{"id": id, "isMember": !f.Failing(adaptertest.Refused, groupAddress(id))})
		}
	default:
		return nil, &failure{Code: -32601, Message: "Method not implemented"}
	}
	return results, nil
}

func (f *Fake) isStranger(user approval.UserID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.strangers[user]
}

func groupAddress(id string) chat.Address { return chat.Address{Room: chat.RoomID("group:" + id)} }

func (f *Fake) send(r *http.Request, p params) (any, *failure) {
	var to chat.Address
	switch {
	case len(p.Recipient)+len(p.GroupID) != 1:
		return nil, &failure{Code: -1, Message: "No recipients given"}
	case len(p.GroupID) == 1:
		to = groupAddress(p.GroupID[0])
	default:
		to.User = approval.UserID(strings.Replace(p.Recipient[0], uuidStem, "+", 1))
	}
	fault := f.AttemptHTTP(r, to)

	f.mu.Lock()
	defer f.mu.Unlock()
	f.timestamp++
	result := f.result(to.User, "SUCCESS")
	response := object{"timestamp": f.timestamp, "results": []object{result}}
	failed := &failure{Code: -1, Message: "Failed to send message", Data: object{"response": response}}
	switch fault.Kind {
	case adaptertest.ServerError:
		result["type"] = "NETWORK_FAILURE"
	case adaptertest.RateLimited:
		result["type"], result["retryAfterSeconds"], failed.Code = "RATE_LIMIT_FAILURE", fault.Wait.Seconds(), -5
	case adaptertest.Refused:
		result["type"] = "UNREGISTERED_FAILURE"
	default:
		if !to.Direct() { // in any large group somebody has left Signal
			response["results"] = []object{f.result(f.User(9), "UNREGISTERED_FAILURE"), f.result(f.User(0), "SUCCESS")}
		}
		return response, f.record(to, p)
	}
	return nil, failed
}

func (f *Fake) result(user approval.UserID, outcome string) object {
	address := object{"number": user, "uuid": uuidOf(user)}
	if f.strangers[user] {
		address["uuid"] = nil
	}
	return object{"recipientAddress": address, "type": outcome}
}

func (f *Fake) record(to chat.Address, p params) *failure {
	if p.Message == "" || len(p.Message) > maxBody || (p.QuoteTimestamp != 0 && p.QuoteAuthor == "") {
		return &failure{Code: -1, Message: "The message is empty, would move to an attachment, or quotes no author"}
	}
	posted, units := Posted{NotifySelf: p.NotifySelf}, utf16.Encode([]rune(p.Message))
	for _, style := range p.TextStyle {
		var start, length int
		if _, err := fmt.Sscanf(style, "%d:%d:MONOSPACE", &start, &length); err != nil || start+length > len(units) {
			return &failure{Code: -1, Message: "Invalid textStyle syntax"}
		}
		posted.Monospaced = append(posted.Monospaced, string(utf16.Decode(units[start:start+length])))
	}
	show := func(m *adaptertest.Message) {
		m.Text, m.Raw, m.Fired = p.Message, adaptertest.JSON(posted), p.Mention
		if p.PreviewURL != "" {
			m.Fired = append(m.Fired, p.PreviewURL)
		}
	}

	id := strconv.FormatInt(f.timestamp, 10)
	if p.EditTimestamp == 0 {
		m := adaptertest.Message{ID: id, To: to, ReplyTo: f.originals[p.QuoteTimestamp]}
		for _, uri := range p.Attachment {
			name, encoded, _ := strings.Cut(strings.TrimPrefix(uri, "data:text/plain;filename="), ";base64,")
			text, _ := base64.StdEncoding.DecodeString(encoded) // a bad file fails whoever compares it
			m.File = chat.File{Name: name, Text: string(text)}
		}
		show(&m)
		f.Post(m)
	} else {
		id = f.originals[p.EditTimestamp]
		if original, ok := f.Message(id); !ok || original.To != to || to.User == Account {
			return nil // the daemon cannot know, and the apps ignore it, as an iPhone does in Note to Self
		}
		f.Edit(id, show)
	}
	f.originals[f.timestamp], f.latest[id] = id, f.timestamp
	return nil
}
