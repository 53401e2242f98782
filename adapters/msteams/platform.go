// Package msteams connects to Microsoft Teams through the Bot Framework.
//
// An activity counts only if it is recent, and has an RS256 token from the Bot Framework that is in date,
// is for this app, names the activity's service URL and, if its key lists endorsements, is endorsed for
// Teams. It must also come from Teams and from the configured tenant, because Web Chat and Direct
// Line let a client claim any identity. A repeat, or a card's automatic refresh, decides nothing.
//
// The service URL and the DM that such an activity names are stored, so that sends and edits work
// after a restart. Every message is a card of literal text runs, which Teams does not read as Markdown.
package msteams

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/bearer"
	"approvalbot/adapters/internal/callback"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const (
	botFramework = "https://api.botframework.com"
	// threadMark joins a channel's id to that of a thread's first post.
	threadMark = ";messageid="
)

// Platform is Microsoft Teams.
var Platform = &chat.Platform{
	Name: "msteams", Title: "Microsoft Teams",
	ParseUser: parseUser, ParseAddress: parseAddress, New: base.WithConfig(newAdapter),
	Onboarding: chat.Onboarding{
		Steps: []string{
			"In the Azure portal create a single-tenant Azure Bot, give it a client secret, and add the Microsoft Teams channel.",
			"Set its messaging endpoint to https://<your host>/api/messages, and point that public address at the gateway.",
			"In the Teams Developer Portal create an app with that bot, and install it for each approver in the personal scope.",
		},
		Fields: []chat.Field{
			{Key: "appPassword", Prompt: "Client secret (its value, not its id)", Secret: true},
			{Key: "appId", Prompt: "Microsoft App ID"},
			{Key: "tenantId", Prompt: "Tenant ID"},
		},
		ApproverKeys: []string{"allowFrom"},
	},
}

type config struct {
	AppID       string      `json:"appId"`
	AppPassword chat.Secret `json:"appPassword"`
	TenantID    string      `json:"tenantId"`
	AllowFrom   []string    `json:"allowFrom"`
	DefaultTo   string      `json:"defaultTo"`
	Webhook     struct {
		Path string `json:"path"`
		Port int    `json:"port"`
	} `json:"webhook"`
	ServiceURL string `json:"serviceUrl"`
	TokenURL   string `json:"tokenUrl"`
	OpenIDURL  string `json:"openIdUrl"`
}

func newAdapter(s chat.Setup, c config) (chat.Adapter, error) {
	a := &adapter{Account: base.New(s), appID: guid(c.AppID), tenant: guid(c.TenantID)}
	if a.appID == "" {
		return nil, s.Config.Errorf("appId", "must be the bot's Microsoft App ID, a GUID")
	}
	if a.tenant == "" {
		return nil, s.Config.Errorf("tenantId", "must be the directory's tenant ID, a GUID and not a domain")
	}
	if c.AppPassword == "" {
		return nil, s.Config.Errorf("appPassword", "is required: the value of the bot's client secret")
	}
	if c.Webhook.Port != 0 {
		s.Log.Warn("webhook.port has no effect; gateway.webhookListen sets the address of every webhook")
	}

	tokenURL, badTokenURL := httpapi.Endpoint(s.Config, "tokenUrl", c.TokenURL, "https://login.microsoftonline.com/"+a.tenant+"/oauth2/v2.0/token")
	openID, badOpenID := httpapi.Endpoint(s.Config, "openIdUrl", c.OpenIDURL, "https://login.botframework.com/v1/.well-known/openidconfiguration")
	service, badService := httpapi.Endpoint(s.Config, "serviceUrl", c.ServiceURL, "https://smba.trafficmanager.net/teams/")
	path, badPath := callback.Path(s, "webhook.path", c.Webhook.Path, "/api/messages")
	who, badUsers := base.OwnOrigins(s, c.AllowFrom, c.DefaultTo, parseUser, parseAddress)
	grant := clientcredentials.Config{
		ClientID: a.appID, ClientSecret: string(c.AppPassword), TokenURL: tokenURL,
		Scopes: []string{botFramework + "/.default"}, AuthStyle: oauth2.AuthStyleInParams,
	}
	a.api = bearer.NewClient(a.HTTP, bearer.Grant(a.HTTP, grant.TokenSource, "check appId, tenantId and appPassword, which expires"), c.AppPassword)
	a.verifier = &bearer.Verifier{Client: a.HTTP, URL: openID, Discover: true, Issuers: []string{botFramework}, Audience: a.appID}
	a.service, a.path, a.Who = service, path, who
	return a, cmp.Or(badTokenURL, badOpenID, badService, badPath, badUsers)
}

var (
	guidForm         = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`) })
	conversationForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(19|a):[\w.@+/=:-]+$`) })
)

// guid returns s in canonical form, or nothing if it is no GUID.
func guid(s string) string { return guidForm().FindString(strings.ToLower(strings.TrimSpace(s))) }

func parseUser(id string) (approval.UserID, error) {
	user := guid(chattext.TrimPrefixes(id, "msteams:", "user:"))
	if user == "" {
		return "", fmt.Errorf("%q is not a Teams user; write their Entra object id, a GUID, which /whoami shows", id)
	}
	return approval.UserID(user), nil
}

func parseAddress(to, thread string) (chat.Address, error) {
	if user, err := parseUser(to); err == nil {
		return chat.Address{User: user}, nil
	}
	id, err := url.PathUnescape(chattext.TrimPrefixes(to, "msteams:", "conversation:")) // as it is in a channel's link
	room, root, _ := strings.Cut(id, threadMark)
	if err != nil || !conversationForm().MatchString(room) {
		return chat.Address{}, fmt.Errorf("%q is not a Teams target; write user:<object id> or conversation:19:<id>@thread.tacv2", to)
	}
	thread = cmp.Or(strings.TrimSpace(thread), root)
	if thread != "" && !chattext.IsDigits(thread) {
		return chat.Address{}, fmt.Errorf("%q is not a Teams thread; write the number of its first post", thread)
	}
	return chat.Address{Room: chat.RoomID(room), Thread: chat.ThreadID(thread)}, nil
}
