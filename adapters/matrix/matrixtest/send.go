package matrixtest

import (
	"bytes"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/chat"
)

// maxContent is what fits in an event of 65,536 bytes after encryption, which
// adds a third, and an envelope of 2,000.
const maxContent = (65_536 - 2000) * 3 / 4

// Posted is what only Matrix knows of a message.
type Posted struct {
	Room chat.RoomID
	// Approval is the value of com.openclaw.approval, if there is one.
	Approval json.RawMessage `json:",omitempty"`
}

// Read returns that part of a message that the fake recorded.
func Read(m adaptertest.Message) (p Posted) {
	if err := json.Unmarshal(m.Raw, &p); err != nil {
		panic(err)
	}
	return p
}

type content struct {
	Body                   string `json:"body"`
	HTML                   string `json:"formatted_body"`
	MsgType, FileName, URL string
	Mentions               *object         `json:"m.mentions"`
	NewContent             *content        `json:"m.new_content"`
	Approval               json.RawMessage `json:"com.openclaw.approval"`
	RelatesTo              struct {
		Type        string `json:"rel_type"`
		EventID     string `json:"event_id"`
		Key         string `json:"key"`
		FallingBack bool   `json:"is_falling_back"`
		InReplyTo   struct {
			EventID string `json:"event_id"`
		} `json:"m.in_reply_to"`
	} `json:"m.relates_to"`
}

func (f *Fake) sendMessage(r *http.Request) any {
	body, _ := io.ReadAll(r.Body)
	var c content
	var raw object
	if json.Unmarshal(body, &c) != nil || json.Unmarshal(body, &raw) != nil {
		return badJSON
	}
	id := chat.RoomID(r.PathValue("room"))
	to := f.address(id, &c)
	switch fault := f.AttemptHTTP(r, to); fault.Kind {
	case adaptertest.ServerError:
		return refusal{status: http.StatusInternalServerError, Code: "M_UNKNOWN", Text: "Internal server error"}
	case adaptertest.RateLimited:
		return limitExceeded(fault)
	case adaptertest.Refused:
		return forbidden
	}
	if canonicalSize(raw) > maxContent {
		return refusal{status: http.StatusRequestEntityTooLarge, Code: "M_TOO_LARGE", Text: "Event too large"}
	}

	return f.inRoom(func(_ *http.Request, in *room) any {
		if earlier, ok := f.sent[r.URL.Path]; ok {
			return object{"event_id": earlier}
		}
		if c.RelatesTo.Type == "m.replace" {
			if original, ok := f.Message(c.RelatesTo.EventID); !ok || Read(original).Room != id || c.NewContent == nil {
				return badJSON
			}
			f.Edit(c.RelatesTo.EventID, func(m *adaptertest.Message) { c.NewContent.show(m, id, in) })
		}
		eventID := f.add(id, "", object{"type": "m.room.message", "sender": Bot, "content": raw})
		f.sent[r.URL.Path] = eventID
		if c.RelatesTo.Type != "m.replace" {
			m := adaptertest.Message{ID: eventID, To: to}
			if !c.RelatesTo.FallingBack {
				m.ReplyTo = c.RelatesTo.InReplyTo.EventID
			}
			if text, found := f.uploads.Load(c.URL); found && c.MsgType == "m.file" {
				m.File = chat.File{Name: c.FileName, Text: text.(string)}
			}
			c.show(&m, id, in)
			f.Post(m)
		}
		return object{"event_id": eventID}
	})(r)
}

// SynapseRate is Synapse's default for all that one account sends: messages, edits, reactions and redactions.
var SynapseRate = chat.Rate{Every: 5 * time.Second, Burst: 10}

func limitExceeded(fault adaptertest.Fault) refusal {
	return refusal{http.StatusTooManyRequests, "M_LIMIT_EXCEEDED", "Too many requests", fault.Wait.Milliseconds()}
}

func (f *Fake) address(id chat.RoomID, c *content) chat.Address {
	f.mu.Lock()
	defer f.mu.Unlock()
	to := chat.Address{Room: id}
	if in := f.room(id); in != nil && in.peer != "" {
		to = chat.Address{User: in.peer}
	}
	if c.RelatesTo.Type == "m.thread" {
		to.Thread = chat.ThreadID(c.RelatesTo.EventID)
	}
	return to
}

func canonicalSize(v object) int {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // it has just been decoded
	return out.Len()
}

// show draws the content as a client would.
func (c *content) show(m *adaptertest.Message, id chat.RoomID, in *room) {
	m.Raw, m.Text, m.Fired = adaptertest.JSON(Posted{id, c.Approval}), c.Body, nil
	if c.HTML != "" {
		text := strings.NewReplacer("<pre><code>", "\n", "</code></pre>", "\n", "<br>", "\n").Replace(c.HTML)
		if strings.Contains(text, "<") || strings.Count(c.HTML, "<pre>") != strings.Count(c.HTML, "</pre>") {
			m.Fired = append(m.Fired, "markup")
		}
		m.Text = strings.Trim(html.UnescapeString(text), "\n")
	}
	if (c.Mentions == nil && strings.Contains(c.Body, "@")) || (c.Mentions != nil && len(*c.Mentions) > 0) {
		m.Fired = append(m.Fired, "mention")
	}
	if in.encrypted {
		m.Fired = append(m.Fired, "clear text in an encrypted room")
	}
}

func (f *Fake) sendReaction(r *http.Request, _ *room) any {
	if earlier, ok := f.sent[r.URL.Path]; ok {
		return object{"event_id": earlier}
	}
	var c content
	if json.NewDecoder(r.Body).Decode(&c) != nil || c.RelatesTo.Type != "m.annotation" || f.noSeeds {
		return forbidden
	}
	if fault := f.Spend(chat.Address{}); fault.Kind == adaptertest.RateLimited {
		return limitExceeded(fault)
	}
	on, emoji := c.RelatesTo.EventID, c.RelatesTo.Key
	if slices.ContainsFunc(f.seeds[on], func(s seed) bool { return s.emoji == emoji }) {
		return refusal{status: http.StatusBadRequest, Code: "M_DUPLICATE_ANNOTATION", Text: "Can't send same reaction twice"}
	}
	eventID := f.add(chat.RoomID(r.PathValue("room")), "", object{
		"event_id": on + "~" + r.PathValue("txn"), "type": "m.reaction", "sender": Bot, "content": object{"m.relates_to": c.RelatesTo},
	})
	f.sent[r.URL.Path], f.seeds[on] = eventID, append(f.seeds[on], seed{eventID, emoji})
	f.Seed(on, emoji)
	return object{"event_id": eventID}
}

func (f *Fake) relations(r *http.Request, _ *room) any {
	// Somebody else's reaction, which the bot may not redact.
	chunk := []object{{"event_id": "$theirs", "type": "m.reaction", "sender": f.User(0)}}
	for _, s := range f.seeds[r.PathValue("event")] {
		chunk = append(chunk, object{"event_id": s.id, "type": "m.reaction", "sender": Bot})
	}
	return object{"chunk": chunk}
}

func (f *Fake) redact(r *http.Request, _ *room) any {
	on, _, _ := strings.Cut(r.PathValue("event"), "~")
	i := slices.IndexFunc(f.seeds[on], func(s seed) bool { return s.id == r.PathValue("event") })
	if i < 0 {
		return forbidden
	}
	if fault := f.Spend(chat.Address{}); fault.Kind == adaptertest.RateLimited {
		return limitExceeded(fault)
	}
	f.Unseed(on, f.seeds[on][i].emoji)
	f.seeds[on] = slices.Delete(f.seeds[on], i, i+1)
	return object{"event_id": f.add(chat.RoomID(r.PathValue("room")), "", object{"type": "m.room.redaction", "sender": Bot})}
}
