// Package signaltest is a fake of signal-cli's HTTP daemon.
package signaltest

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Account is the number that the daemon serves. What it does comes from its owner's phone.
const Account approval.UserID = "+15550100000"

// epoch is the timestamp from which people's messages are counted.
const epoch = 1_800_000_000_000

type object = adaptertest.Object

// Fake is a daemon with --receive-mode on-connection: events wait for a client, and come once.
type Fake struct {
	*adaptertest.Core
	// URL is the transport.url.
	URL string
	// HasPhone makes the daemon a linked device, beside somebody's phone.
	HasPhone atomic.Bool

	mu        sync.Mutex
	queue     []string
	arrived   adaptertest.Bell
	streams   int // only the latest is served, as a closed one may not have been noticed yet
	timestamp int64
	originals map[int64]string // message ids, by the timestamp of each revision
	latest    map[string]int64
	hidden    map[approval.UserID]bool
	strangers map[approval.UserID]bool
}

// New starts a fake that ends with the test.
func New(tb testing.TB) *Fake {
	f := &Fake{
		timestamp: time.Now().UnixMilli(), originals: map[int64]string{}, latest: map[string]int64{},
		hidden: map[approval.UserID]bool{}, strangers: map[approval.UserID]bool{},
	}
	f.Core = adaptertest.NewCore(tb, f, adaptertest.Quirks{Quotes: true})
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/v1/rpc", f.rpc)
	mux.HandleFunc("GET /api/v1/events", f.events)
	f.URL = f.Serve(mux)
	return f
}

// Config implements adaptertest.Wire.
func (f *Fake) Config(approvers ...approval.UserID) string {
	return fmt.Sprintf(`{account: %q, transport: {url: %q}, allowFrom: %s}`, Account, f.URL, adaptertest.List(approvers))
}

// Secrets implements adaptertest.Wire. The daemon has no login.
func (*Fake) Secrets() []string { return nil }

// User implements adaptertest.Wire.
func (*Fake) User(n int) approval.UserID { return approval.UserID("+" + strconv.Itoa(15550100001+n)) }

const uuidStem = "abcdef00-0000-4000-8000-0"

// UUID is the other id of the person with one of the fake's numbers.
func UUID(number approval.UserID) approval.UserID { return "uuid:" + approval.UserID(uuidOf(number)) }

func uuidOf(number approval.UserID) string {
	return uuidStem + strings.TrimPrefix(string(number), "+")
}

// Group implements adaptertest.Wire.
func (*Fake) Group(n int) chat.Address {
	return chat.Address{Room: chat.RoomID("group:" + base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "\xfb\xff%030d", n)))}
}

// Thread implements adaptertest.Wire.
func (*Fake) Thread(int) chat.Address { return chat.Address{} }

// HideNumber leaves a person's number out of their events.
func (f *Fake) HideNumber(user approval.UserID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hidden[user] = true
}

// Forget makes the daemon know no UUID for a number until that person next acts.
func (f *Fake) Forget(user approval.UserID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.strangers[user] = true
}

// Emit implements adaptertest.Wire. Text that starts with "@" and the digits of Account mentions it.
func (f *Fake) Emit(act adaptertest.Act) {
	n, _ := strconv.ParseInt(act.ID, 10, 64)
	message := object{"timestamp": epoch + n, "message": act.Text}
	if !act.In.Direct() {
		message["groupInfo"] = object{"groupId": strings.TrimPrefix(string(act.In.Room), "group:"), "type": "DELIVER"}
	}
	if rest, mentions := strings.CutPrefix(act.Text, "@"+string(Account[1:])); mentions {
		message["message"] = "\ufffc" + rest
		message["mentions"] = []object{{"number": Account, "uuid": uuidOf(Account), "start": 0, "length": 1}}
	}
	if act.Bot {
		act.From = Account
	}
	envelope := object{"sourceNumber": act.From, "sourceUuid": uuidOf(act.From), "sourceName": "User " + act.From, "timestamp": epoch + n}

	f.mu.Lock()
	delete(f.strangers, act.From)
	if f.hidden[act.From] {
		envelope["sourceNumber"] = nil
	}
	if act.Text != "" && act.On.ID != "" {
		message["quote"] = object{"id": f.latest[act.On.ID], "authorNumber": Account, "authorUuid": uuidOf(Account)}
	}
	if act.Emoji != "" {
		message["message"], message["reaction"] = nil, object{
			"emoji": act.Emoji, "isRemove": act.Edited, "targetSentTimestamp": f.latest[act.On.ID],
			"targetAuthorNumber": Account, "targetAuthorUuid": uuidOf(Account),
		}
	}
	f.mu.Unlock()

	switch {
	case act.Edited && act.Emoji == "":
		envelope["editMessage"] = object{"targetSentTimestamp": epoch, "dataMessage": message}
	case act.From == Account && !act.Bot:
		if act.In.Direct() {
			message["destinationNumber"], message["destinationUuid"] = act.In.User, uuidOf(act.In.User)
		}
		envelope["syncMessage"] = object{"sentMessage": message}
	default:
		envelope["dataMessage"] = message
	}
	f.Push(envelope)
}

// Push queues an envelope as given.
func (f *Fake) Push(envelope adaptertest.Object) {
	f.enqueue(string(adaptertest.JSON(object{"account": Account, "envelope": envelope})))
}

// Garble implements adaptertest.Wire.
func (f *Fake) Garble() {
	for _, data := range []string{"", "{", "null", "[]", `{"exception":{"type":"ProtocolException"}}`, `{"envelope":7}`} {
		f.enqueue(data)
	}
	f.Push(object{"dataMessage": object{"timestamp": 1, "message": "/approve"}})
	for _, message := range []object{
		{"message": "/approve"}, {"timestamp": 1, "message": 7}, {"timestamp": 1, "reaction": object{}},
		{"timestamp": 1, "message": "/approve", "groupInfo": object{}},
	} {
		f.Push(object{"sourceNumber": f.User(0), "dataMessage": message})
	}
}

func (f *Fake) enqueue(data string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queue = append(f.queue, data)
	f.arrived.Ring()
}

func (f *Fake) events(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("account") != string(Account) {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	f.mu.Lock()
	f.streams++
	stream := f.streams
	f.mu.Unlock()
	ctx, detach := f.Attach(r.Context())
	defer detach()
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, ":\n")
	for ctx.Err() == nil {
		var taken []string
		f.mu.Lock()
		if stream == f.streams {
			taken, f.queue = f.queue, nil
		}
		arrived := f.arrived.Next()
		f.mu.Unlock()
		for _, data := range taken {
			fmt.Fprintf(w, "event:receive\ndata:%s\n\n", data)
		}
		w.(http.Flusher).Flush()
		select {
		case <-ctx.Done():
		case <-arrived:
		}
	}
}

// Backdate makes the bot's next messages older by age.
func (f *Fake) Backdate(age time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.timestamp -= age.Milliseconds()
}
