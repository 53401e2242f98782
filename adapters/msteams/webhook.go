package msteams

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strings"
	"time"

	"approvalbot/adapters/internal/bearer"
	"approvalbot/adapters/internal/callback"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/chat"
)

type activity struct {
	Type, Name, ID, ReplyToID string
	Timestamp                 time.Time
	ChannelID, ServiceURL     string
	From                      struct{ ID, Name, AADObjectID, Role string }
	Recipient                 identified
	Conversation              struct{ ID, ConversationType, TenantID string }
	ChannelData               struct{ Tenant identified }

	Text     string
	Entities []struct {
		Type, Text  string
		Mentioned   identified
		QuotedReply struct{ MessageID string }
	}
	// Value's form depends on Type and Name.
	Value json.RawMessage
}

// invokeAnswer is shown to the person who pressed, and to nobody else.
type invokeAnswer struct {
	StatusCode int    `json:"statusCode"`
	Type       string `json:"type"`
	Value      string `json:"value"`
}

func (a *adapter) Webhook(sink chat.Sink) (string, http.Handler) {
	return a.path, callback.Handler(a.Log, func(r *http.Request, body []byte) (any, error) {
		act, err := a.authenticate(r, body)
		if err != nil {
			return nil, err
		}
		event, ok := act.event()
		if err := a.rememberPlace(r.Context(), act, event); err != nil || !ok {
			return nil, err
		}
		reply, err := sink(r.Context(), event)
		if err != nil || !event.Inline {
			return nil, err
		}
		return invokeAnswer{http.StatusOK, "application/vnd.microsoft.activity.message", reply.Message.Text()}, nil
	})
}

func (a *adapter) authenticate(r *http.Request, body []byte) (*activity, error) {
	var claims struct{ ServiceURL string } // matches both spellings, serviceurl and serviceUrl
	signer, err := a.verifier.Verify(r.Context(), bearer.FromHeader(r), &claims)
	if err != nil {
		return nil, err
	}
	var act activity
	if err := callback.Decode(body, &act); err != nil {
		return nil, err
	}
	switch tenant := cmp.Or(act.ChannelData.Tenant.ID, act.Conversation.TenantID); {
	case act.ChannelID != string(Platform.Name): // on Direct Line a client says who it is
		err = fmt.Errorf("the activity is from the channel %q, not Teams", act.ChannelID)
	case !endorses(signer, act.ChannelID):
		err = errors.New("the token's key is not endorsed for Teams")
	case act.ServiceURL == "" || act.ServiceURL != claims.ServiceURL: // our own token would be sent there
		err = fmt.Errorf("the token does not vouch for the service URL %q", act.ServiceURL)
	case !strings.EqualFold(tenant, a.tenant):
		err = fmt.Errorf("the activity is from the tenant %q, which is not tenantId", tenant)
	default:
		return &act, callback.Fresh(act.Timestamp)
	}
	return nil, callback.Refuse(http.StatusForbidden, err)
}

// endorses lets a key that lists no channel sign for all, as Microsoft's SDK does.
func endorses(jwk json.RawMessage, channel string) bool {
	var key struct{ Endorsements []string }
	return json.Unmarshal(jwk, &key) == nil && (len(key.Endorsements) == 0 || slices.Contains(key.Endorsements, channel))
}

// rememberPlace keeps how to reach the conversation of any activity, such as the app's installation.
func (a *adapter) rememberPlace(ctx context.Context, act *activity, event chat.Event) error {
	if event.In == (chat.Address{}) {
		return nil
	}
	if err := a.PutIfChanged(ctx, serviceKey(act.Conversation.ID), act.ServiceURL); err != nil || !event.In.Direct() {
		return err
	}
	return a.PutIfChanged(ctx, dmOf+string(event.In.User), act.Conversation.ID)
}

// event reports whether a person typed or pressed something. Even if not, it sets In where it can.
func (act *activity) event() (chat.Event, bool) {
	user, err := parseUser(act.From.AADObjectID)
	if err != nil || act.From.Role == "bot" || strings.HasPrefix(act.From.ID, "28:") || !conversationForm().MatchString(withoutThread(act.Conversation.ID)) {
		return chat.Event{}, false
	}
	event := chat.Event{
		ID:   act.Conversation.ID + " " + act.ID, // an activity's id is unique only in its conversation
		From: chat.Sender{ID: user, Name: act.From.Name}, In: chat.Address{User: user}, At: act.Timestamp,
	}
	var token chat.Token
	switch {
	case act.Type == "invoke" && act.Name == "adaptiveCard/action":
		var value struct {
			Action  action
			Trigger string
		}
		if json.Unmarshal(act.Value, &value) == nil && value.Trigger != "automatic" { // a refresh, which nobody pressed
			token, event.Inline = value.Action.Data.Token, true
		}
	case act.Type == "message" && act.Text != "":
		event.Input = act.typed()
	case act.Type == "message": // Action.Submit
		var data actionData
		if json.Unmarshal(act.Value, &data) == nil {
			token = data.Token
		}
	}
	conversation := act.Conversation.ID
	if token != "" {
		press := chat.Press{Token: token}
		if act.ReplyToID != "" { // not every press names its card
			press.On = refTo(conversation, act.ReplyToID)
			conversation = strings.TrimSuffix(conversation, threadMark+act.ReplyToID)
		}
		event.Input = press
	}
	if act.Conversation.ConversationType != "personal" {
		event.In, err = parseAddress(conversation, "")
		if err != nil {
			return chat.Event{}, false
		}
	}
	return event, event.Input != nil && act.ID != ""
}

func (act *activity) typed() chat.Text {
	text := chat.Text{Body: act.Text}
	_, root, _ := strings.Cut(act.Conversation.ID, threadMark)
	if root != "" && root != act.ID {
		text.Root = refTo(act.Conversation.ID, root)
	}
	var mentions []string
	for _, e := range act.Entities {
		switch {
		case e.Type == "mention" && e.Mentioned == act.Recipient:
			mentions = append(mentions, html.UnescapeString(e.Text))
		case e.Type == "quotedReply" && e.QuotedReply.MessageID != "":
			text.ReplyTo = refTo(act.Conversation.ID, e.QuotedReply.MessageID)
			text.Body = strings.TrimSpace(strings.Replace(text.Body, `<quoted messageId="`+e.QuotedReply.MessageID+`"/>`, "", 1))
		}
	}
	text.Body = strings.ReplaceAll(html.UnescapeString(text.Body), "\u00a0", " ")
	return chattext.Unmention(text, mentions...)
}
