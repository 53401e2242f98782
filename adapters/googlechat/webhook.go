package googlechat

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"approvalbot/adapters/internal/bearer"
	"approvalbot/adapters/internal/callback"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/chat"
)

const (
	chatAccount = "chat@system.gserviceaccount.com"
	addOnDomain = "@gcp-sa-gsuiteaddons.iam.gserviceaccount.com"
)

type authenticator struct {
	bearer.Verifier
	// idTokens means Google ID tokens, which anybody can get for any audience: only their owner tells.
	idTokens bool
	// addOn is the address or numeric id of a Workspace add-on's service account.
	addOn string
}

func (a *authenticator) check(ctx context.Context, token string) error {
	var claims struct {
		Subject  string `json:"sub"`
		Email    string `json:"email"`
		Verified bool   `json:"email_verified"`
	}
	if _, err := a.Verify(ctx, token, &claims); err != nil || !a.idTokens {
		return err
	}
	ours := claims.Email == chatAccount
	if a.addOn != "" {
		ours = strings.HasSuffix(claims.Email, addOnDomain) && (claims.Email == a.addOn || claims.Subject == a.addOn)
	}
	if !ours || !claims.Verified {
		return callback.Refuse(http.StatusUnauthorized, fmt.Errorf(
			"the token belongs to %q; appPrincipal must name the account of a Workspace add-on, and be unset for any other app", claims.Email))
	}
	return nil
}

// envelope is either shape of event: classic, or that of a Workspace add-on, which has Chat.
type envelope struct {
	interaction
	Type   string
	Action struct{ Parameters []parameter }
	Common struct{ Parameters map[string]string }

	Chat *struct {
		interaction
		MessagePayload, AppCommandPayload, ButtonClickedPayload *interaction
	}
	CommonEventObject        struct{ Parameters map[string]string }
	AuthorizationEventObject struct{ SystemIDToken string }
}

type interaction struct {
	EventTime time.Time
	User      struct{ Name, DisplayName, Type string }
	Space     space
	Message   struct {
		Name, Text, ArgumentText      string
		CreateTime, LastUpdateTime    time.Time
		Thread, QuotedMessageMetadata resource
		ThreadReply                   bool
		SlashCommand                  *struct{}
		Annotations                   []annotation
	}
}

type space struct {
	Name, Type      string
	SingleUserBotDM bool
}

func (s space) direct() bool { return s.SingleUserBotDM || s.Type == "DM" }

type annotation struct {
	UserMention struct{ User struct{ Type string } }
}

func (a *adapter) Webhook(sink chat.Sink) (string, http.Handler) {
	return a.path, callback.Handler(a.Log, func(r *http.Request, body []byte) (any, error) {
		var e envelope
		malformed := callback.Decode(body, &e) // first, since an add-on's token may be in the body
		if err := cmp.Or(a.auth.check(r.Context(), cmp.Or(bearer.FromHeader(r), e.AuthorizationEventObject.SystemIDToken)), malformed); err != nil {
			return nil, err
		}
		act, input := e.read()
		event, ok := act.event(input)
		if !ok || event.From.ID == a.self {
			return nil, nil
		}
		if err := callback.Fresh(act.EventTime); err != nil {
			return nil, err
		}
		reply, err := sink(r.Context(), event)
		if err != nil || len(reply.Message.Blocks) == 0 {
			return nil, err
		}
		answer := a.render(reply.Message)
		if !event.In.Direct() {
			answer.OnlyFor.Name, answer.Thread.Name = string(event.From.ID), string(event.In.Thread)
		}
		return e.wrap(answer), nil
	})
}

// read brings both shapes to one. The input is nil for events of no interest.
func (e *envelope) read() (interaction, chat.Input) {
	if e.Chat == nil {
		token := e.Common.Parameters[tokenParameter]
		if i := slices.IndexFunc(e.Action.Parameters, func(p parameter) bool { return p.Key == tokenParameter }); i >= 0 {
			token = e.Action.Parameters[i].Value
		}
		switch e.Type {
		case "MESSAGE":
			return e.interaction, e.typed()
		case "CARD_CLICKED":
			return e.interaction, e.pressed(token)
		}
		return e.interaction, nil
	}
	act := e.Chat.interaction
	payload := cmp.Or(e.Chat.ButtonClickedPayload, e.Chat.MessagePayload, e.Chat.AppCommandPayload)
	if payload == nil {
		return act, nil
	}
	act.Space, act.Message = cmp.Or(payload.Space, act.Space), payload.Message
	if payload == e.Chat.ButtonClickedPayload {
		return act, act.pressed(e.CommonEventObject.Parameters[tokenParameter])
	}
	return act, act.typed()
}

func (i *interaction) pressed(token string) chat.Input {
	if token == "" {
		return nil
	}
	return chat.Press{Token: chat.Token(token), On: chat.Ref(i.Message.Name)}
}

func (i *interaction) typed() chat.Input {
	m := &i.Message
	text := chat.Text{Body: m.Text, ReplyTo: chat.Ref(m.QuotedMessageMetadata.Name)}
	if m.ThreadReply {
		text.Root = rootOf(m.Thread.Name)
	}
	if i.Space.direct() { // an app cannot post into a DM's threads, so the first message is its only one there
		text.ReplyTo = cmp.Or(text.ReplyTo, text.Root)
	}
	switch {
	case m.Text == "" || m.LastUpdateTime.After(m.CreateTime):
		return nil
	// A registered command's name is missing from ArgumentText, like a mention.
	case m.SlashCommand == nil && slices.ContainsFunc(m.Annotations, func(a annotation) bool { return a.UserMention.User.Type == "BOT" }):
		text.Body = m.ArgumentText
		return chattext.Addressed(text)
	default:
		return text
	}
}

func (i *interaction) event(input chat.Input) (chat.Event, bool) {
	user, err := parseUser(i.User.Name)
	if input == nil || err != nil || i.User.Type == "BOT" || i.Message.Name == "" {
		return chat.Event{}, false
	}
	event := chat.Event{
		ID: i.Message.Name, From: chat.Sender{ID: user, Name: i.User.DisplayName},
		In: chat.Address{User: user}, Input: input, At: i.EventTime, Inline: true,
	}
	if press, ok := input.(chat.Press); ok { // a click has no id of its own
		event.ID = fmt.Sprintf("%s %s %s %d", press.On, user, press.Token, i.EventTime.UnixNano())
	}
	if i.Space.direct() {
		return event, true
	}
	var thread string
	if i.Message.ThreadReply { // every message names a thread, if only its own
		thread = i.Message.Thread.Name
	}
	event.In, err = parseAddress(i.Space.Name, thread)
	return event, err == nil && !event.In.Direct()
}

// wrap makes m the synchronous answer to e.
func (e *envelope) wrap(m message) any {
	if e.Chat == nil {
		var answer struct {
			message
			Response struct {
				Type string `json:"type"`
			} `json:"actionResponse"`
		}
		answer.message, answer.Response.Type = m, "NEW_MESSAGE"
		return answer
	}
	var answer struct {
		Host struct {
			Chat struct {
				Create struct {
					Message message `json:"message"`
				} `json:"createMessageAction"`
			} `json:"chatDataAction"`
		} `json:"hostAppDataAction"`
	}
	answer.Host.Chat.Create.Message = m
	return answer
}
