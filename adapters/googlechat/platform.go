// Package googlechat connects to Google Chat as an app with an HTTP endpoint.
//
// An event counts only with an RS256 token from Google that is in date and for the configured
// audience. Anybody can get a token for a URL, so with the audience type app-url it must also
// belong to Chat itself or, if that is set, to appPrincipal. An old or repeated event is dropped.
package googlechat

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/oauth2/jwt"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/bearer"
	"approvalbot/adapters/internal/callback"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Platform is Google Chat.
var Platform = &chat.Platform{
	Name: "googlechat", Title: "Google Chat",
	ParseUser: parseUser, ParseAddress: parseAddress, New: base.WithConfig(newAdapter),
	Onboarding: chat.Onboarding{
		Steps: []string{
			"In a Google Cloud project, enable the Google Chat API, create a service account and download its JSON key.",
			"On the API's Configuration page clear the box that builds the app as a Workspace add-on, choose HTTP endpoint URL, enter https://<your host>/googlechat, and set Authentication Audience to Project Number.",
			"Point that public address at the gateway, then open a DM with the app.",
		},
		Fields: []chat.Field{
			{Key: "serviceAccountFile", Prompt: "Path of the service account's JSON key"},
			{Key: "audienceType", Prompt: "Authentication audience (project-number or app-url)"},
			{Key: "audience", Prompt: "The project number, or the endpoint's URL"},
		},
		ApproverKeys: []string{"dm.allowFrom"},
	},
}

type config struct {
	ServiceAccountFile chat.SecretFile `json:"serviceAccountFile"`
	ServiceAccount     chat.Secret     `json:"serviceAccount"`
	AudienceType       string          `json:"audienceType"`
	Audience           string          `json:"audience"`
	AppPrincipal       string          `json:"appPrincipal"`
	BotUser            string          `json:"botUser"`
	AllowFrom          []string        `json:"allowFrom"`
	DM                 struct {
		AllowFrom []string `json:"allowFrom"`
	} `json:"dm"`
	DefaultTo   string `json:"defaultTo"`
	WebhookPath string `json:"webhookPath"`
	APIRoot     string `json:"apiRoot"`
	KeysURL     string `json:"keysUrl"`
}

func newAdapter(s chat.Setup, c config) (chat.Adapter, error) {
	grant, err := c.grant(s.Config)
	if err != nil {
		return nil, err
	}
	a := &adapter{Account: base.New(s), name: grant.Email}
	a.api = bearer.NewClient(a.HTTP, bearer.Grant(a.HTTP, grant.TokenSource, "check that the service account's key still exists"))
	auth, badAudience := c.authenticator(s.Config, a.HTTP)
	root, badRoot := httpapi.Root(s.Config, "apiRoot", c.APIRoot, "https://chat.googleapis.com")
	path, badPath := callback.Path(s, "webhookPath", c.WebhookPath, "/googlechat")
	if err := cmp.Or(badAudience, badRoot, badPath); err != nil {
		return nil, err
	}
	a.auth, a.root, a.path = auth, root, path
	if c.BotUser != "" {
		a.self, err = parseUser(c.BotUser)
		if err != nil {
			return nil, s.Config.Errorf("botUser", "%v", err)
		}
	}
	// Checked alone first, so that an error names the list that it is in.
	if _, err := s.Users("dm.allowFrom", c.DM.AllowFrom, parseUser); err != nil {
		return nil, err
	}
	a.Who, err = base.OwnOrigins(s, slices.Concat(c.DM.AllowFrom, c.AllowFrom), c.DefaultTo, parseUser, parseAddress)
	return a, err
}

// grant reads the service account's key. No error repeats any of it.
func (c *config) grant(file chat.Config) (*jwt.Config, error) {
	key, data := "serviceAccount", []byte(c.ServiceAccount)
	if (c.ServiceAccount == "") == (c.ServiceAccountFile.Secret == "") {
		return nil, file.Errorf("serviceAccountFile", "set either this, to the path of the service account's JSON key, or serviceAccount")
	}
	if c.ServiceAccount == "" {
		key, data = "serviceAccountFile", []byte(c.ServiceAccountFile.Secret)
	}
	var account struct {
		Email    string `json:"client_email"`
		KeyID    string `json:"private_key_id"`
		Key      string `json:"private_key"`
		TokenURL string `json:"token_uri"`
	}
	if json.Unmarshal(data, &account) != nil || account.Email == "" || account.TokenURL == "" || !isPrivateKey(account.Key) {
		return nil, file.Errorf(key, "is not a service account's JSON key as Google issues it, with client_email, private_key and token_uri; download a new one")
	}
	return &jwt.Config{
		Email: account.Email, PrivateKey: []byte(account.Key), PrivateKeyID: account.KeyID, TokenURL: account.TokenURL,
		Scopes: []string{"https://www.googleapis.com/auth/chat.bot"},
	}, nil
}

func isPrivateKey(text string) bool {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return false
	}
	_, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	return err == nil
}

func (c *config) authenticator(file chat.Config, client *http.Client) (*authenticator, error) {
	auth := &authenticator{Verifier: bearer.Verifier{Client: client, Audience: c.Audience}}
	var keys string
	switch c.AudienceType {
	case "project-number":
		if !chattext.IsDigits(c.Audience) {
			return nil, file.Errorf("audience", "must be the Cloud project's number, which is all digits and not its id")
		}
		if c.AppPrincipal != "" {
			return nil, file.Errorf("appPrincipal", `is for Workspace add-ons, which need audienceType "app-url"`)
		}
		auth.Issuers, keys = []string{chatAccount}, "https://www.googleapis.com/service_accounts/v1/jwk/"+chatAccount
	case "app-url":
		if _, err := httpapi.Endpoint(file, "audience", c.Audience, ""); err != nil {
			return nil, err
		}
		auth.idTokens, auth.addOn = true, c.AppPrincipal
		auth.Issuers, keys = []string{"https://accounts.google.com", "accounts.google.com"}, "https://www.googleapis.com/oauth2/v3/certs"
	default:
		return nil, file.Errorf("audienceType", `must be "project-number" or "app-url", as Authentication Audience is on the Chat API's Configuration page`)
	}
	var err error
	auth.URL, err = httpapi.Endpoint(file, "keysUrl", c.KeysURL, keys)
	return auth, err
}

func parseUser(id string) (approval.UserID, error) {
	number := chattext.TrimPrefixes(id, "googlechat:", "users/")
	if !chattext.IsDigits(number) {
		return "", fmt.Errorf("%q is not a Google Chat user; write users/ and their numeric id, which /whoami shows", id)
	}
	return approval.UserID("users/" + number), nil
}

func parseAddress(to, thread string) (chat.Address, error) {
	id, isSpace := strings.CutPrefix(chattext.TrimPrefixes(to, "googlechat:"), "spaces/")
	if !isSpace || !isName(id) {
		user, err := parseUser(to)
		if err != nil {
			return chat.Address{}, fmt.Errorf("%q is not a Google Chat target; write users/<numeric id> or spaces/<id>", to)
		}
		return chat.Address{User: user}, nil // an app cannot post into a DM's threads
	}
	address := chat.Address{Room: chat.RoomID("spaces/" + id)}
	thread = strings.TrimSpace(thread)
	if thread != "" {
		prefix := string(address.Room) + "/threads/"
		name := strings.TrimPrefix(thread, prefix)
		if !isName(name) {
			return chat.Address{}, fmt.Errorf("%q is not a thread of that space; write %s<id>", thread, prefix)
		}
		address.Thread = chat.ThreadID(prefix + name)
	}
	return address, nil
}

// isName reports whether s is safe as one segment of a resource name.
func isName(s string) bool {
	return s != "" && strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
}
