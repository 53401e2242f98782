// Package discordtest is a fake Discord, REST API and gateway, that enforces the
// documented limits. As on Discord, what people do while the bot is away reaches
// it only if it resumes its session.
package discordtest

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// The bot that the fake knows.
const (
	Token = "ZmFrZQ.fake-discord.bot-token"
	BotID = "900000000000000001"

	guildID           = "900000000000000002"
	interactionSecret = "fake-interaction-token-"
	// dmPrefix before a user's id makes the id of the channel with them.
	dmPrefix = "7"
)

type object = adaptertest.Object

// Fake is one bot's view of Discord.
type Fake struct {
	*adaptertest.Core
	// URL is the apiRoot.
	URL string
	// Commands are the names of the application commands, as they are registered.
	Commands adaptertest.Feed[string]
	// Deferred are the ids of the acts that were acknowledged before their answer.
	Deferred adaptertest.Feed[string]
	// Identifies counts new sessions, and Opens the calls that open a direct chat.
	Identifies, Opens atomic.Int64
	// Hasty counts the identifies that were refused for coming within 5 s of another.
	Hasty atomic.Int64
	// HeartbeatMillis is the interval for new connections. With Deaf, no heartbeat is answered.
	HeartbeatMillis atomic.Int64
	Deaf            atomic.Bool
	// HasEndpoint gives the application an Interactions Endpoint URL.
	HasEndpoint atomic.Bool
	// Restricted leaves the bot no permission but to see a channel and send text there.
	Restricted atomic.Bool

	identifiedAt atomic.Int64 // in Unix milliseconds
	posts        atomic.Int64
	frames       adaptertest.Feed[frame]
	commands     sync.Map // definitions, by name
	parents      sync.Map // the channel of each thread that the bot opened
	nonces       sync.Map // message ids
	answered     sync.Map // by interaction id
}

// New starts a fake that ends with the test.
func New(tb testing.TB) *Fake {
	f := &Fake{}
	f.HeartbeatMillis.Store(41250)
	f.Core = adaptertest.NewCore(tb, f, adaptertest.Quirks{Quotes: true})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /socket/", f.serveGateway)
	f.route(mux)
	f.URL = f.Serve(mux)
	return f
}

// Config implements adaptertest.Wire.
func (f *Fake) Config(approvers ...approval.UserID) string {
	return fmt.Sprintf(`{token: %q, apiRoot: %q, execApprovals: {approvers: %s}}`, Token, f.URL, adaptertest.List(approvers))
}

// Secrets implements adaptertest.Wire.
func (*Fake) Secrets() []string { return []string{Token, interactionSecret} }

// User implements adaptertest.Wire.
func (*Fake) User(n int) approval.UserID {
	return approval.UserID(strconv.Itoa(100000000000000001 + n))
}

// Group implements adaptertest.Wire.
func (*Fake) Group(n int) chat.Address {
	return chat.Address{Room: chat.RoomID(strconv.Itoa(200000000000000001 + n))}
}

// Thread implements adaptertest.Wire. A thread is a room of its own.
func (*Fake) Thread(n int) chat.Address {
	return chat.Address{Room: chat.RoomID(strconv.Itoa(300000000000000001 + n))}
}

func channelOf(in chat.Address) string { return cmp.Or(string(in.Room), dmPrefix+string(in.User)) }

func addressOf(channel string) chat.Address {
	if user, direct := strings.CutPrefix(channel, dmPrefix); direct {
		return chat.Address{User: approval.UserID(user)}
	}
	return chat.Address{Room: chat.RoomID(channel)}
}

// Emit implements adaptertest.Wire. Text that starts with a slash is an
// application command; other text in a server is hidden unless it mentions the bot.
func (f *Fake) Emit(act adaptertest.Act) {
	user := object{"id": act.From, "username": "user" + act.From, "bot": act.Bot}
	data := object{"id": act.ID, "channel_id": channelOf(act.In)}
	if !act.In.Direct() {
		data["guild_id"] = guildID
	}
	command, slashed := strings.CutPrefix(act.Text, "/")
	switch {
	case act.Value != "":
		data["type"], data["message"] = 3, object{"id": act.On.ID, "components": []object{{"type": 17}}}
		data["data"] = object{"component_type": 2, "custom_id": act.Value}
	case slashed && !act.Bot && !act.Edited:
		data["type"], data["data"] = 2, invocation(command)
	default:
		data["type"], data["author"], data["content"], data["timestamp"] = 0, user, act.Text, act.At
		_, inOwnThread := f.parents.Load(channelOf(act.In))
		switch {
		case act.On.ID != "": // a reply mentions the author that it quotes
			data["type"], data["message_reference"] = 19, object{"message_id": act.On.ID}
		case inOwnThread:
			data["content"] = "<@" + BotID + "> " + act.Text
		case !act.In.Direct() && !strings.Contains(act.Text, BotID):
			data["content"] = ""
		}
		if act.Edited {
			f.Dispatch("MESSAGE_UPDATE", data)
		} else {
			f.Dispatch("MESSAGE_CREATE", data)
		}
		return
	}
	data["application_id"], data["token"] = BotID, interactionSecret+act.ID
	data["channel"] = f.channel(channelOf(act.In))
	if act.In.Direct() {
		data["user"] = user
	} else {
		data["member"] = object{"user": user}
	}
	f.answered.Delete(act.ID) // a repeat may be answered again
	f.Dispatch("INTERACTION_CREATE", data)
}

// invocation fills in the options last to first, as a person may.
func invocation(command string) object {
	name, arguments, _ := strings.Cut(command, " ")
	fields := []string{"reason"}
	if name == "approve" {
		fields = []string{"id", "decision", "reason"}
	}
	var options []object
	for i, value := range strings.SplitN(arguments, " ", len(fields)) {
		if value != "" {
			options = append([]object{{"type": 3, "name": fields[i], "value": value}}, options...)
		}
	}
	return object{"type": 1, "name": name, "options": options}
}

// Garble implements adaptertest.Wire.
func (f *Fake) Garble() {
	for _, raw := range []string{`{"op":`, `null`, `[]`, `{"op":"0"}`, `{"op":99}`} {
		f.Raw(raw)
	}
	for _, kind := range []string{"MESSAGE_CREATE", "INTERACTION_CREATE"} {
		for _, data := range []any{nil, "text", object{"id": 1}, object{"id": "1", "type": 3, "content": "x", "member": object{}}} {
			f.Dispatch(kind, data)
		}
	}
}
