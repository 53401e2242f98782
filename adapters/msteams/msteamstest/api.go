package msteamstest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const (
	maxActivity = 100_000 // bytes of UTF-16
	// UnendorsedKeyID names adaptertest.OtherKey, which is published for another channel.
	UnendorsedKeyID = "key-2"
	// UnrestrictedKeyID names the same key, published with no endorsements, as Microsoft has done.
	UnrestrictedKeyID = "key-3"
)

var textFunction = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\{(DATE|TIME)\(`) })

var localTime = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\w+) \{\{DATE\(\S+, SHORT\)\}\} at \{\{TIME\((\S+)\)\}\}$`)
})

type api struct {
	conflict  atomic.Bool
	opened    atomic.Int32
	connector atomic.Value
}

// Conflict makes the next write fail with 412, as when two meet in one conversation.
func (a *api) Conflict() { a.conflict.Store(true) }

// Opened counts the calls that opened a DM.
func (a *api) Opened() int { return int(a.opened.Load()) }

// LastConnector is Global or Regional, whichever took the last write.
func (a *api) LastConnector() string {
	last, _ := a.connector.Load().(string)
	return last
}

func (f *Fake) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", f.token)
	mux.HandleFunc("GET /openid", func(w http.ResponseWriter, r *http.Request) {
		adaptertest.WriteJSON(w, http.StatusOK, object{"issuer": "https://api.botframework.com", "jwks_uri": "http://" + r.Host + "/keys"})
	})
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		teams, other := adaptertest.PublicJWK(adaptertest.PlatformKey(), adaptertest.KeyID), adaptertest.PublicJWK(adaptertest.OtherKey(), UnendorsedKeyID)
		teams["endorsements"], other["endorsements"] = []string{"skype", "msteams", "directline"}, []string{"telephony"}
		adaptertest.WriteJSON(w, http.StatusOK, object{"keys": []object{other, teams, adaptertest.PublicJWK(adaptertest.OtherKey(), UnrestrictedKeyID)}})
	})
	for pattern, serve := range map[string]func(http.Header, *http.Request) (int, object){
		"POST /{connector}/v3/conversations":                     f.open,
		"GET /{connector}/v3/conversations/{in}/pagedmembers":    f.members,
		"POST /{connector}/v3/conversations/{in}/activities":     f.write,
		"PUT /{connector}/v3/conversations/{in}/activities/{id}": f.write,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			status, body := http.StatusUnauthorized, object{"message": "Authorization has been denied for this request."}
			if r.Header.Get("Authorization") == "Bearer "+accessToken && !f.Failing(adaptertest.Revoked, chat.Address{}) {
				status, body = serve(w.Header(), r)
			}
			adaptertest.WriteJSON(w, status, body)
		})
	}
	return mux
}

func failure(status int, code, message string) (int, object) {
	return status, object{"error": object{"code": code, "message": message}}
}

func blocked() (int, object) {
	return failure(http.StatusForbidden, "ConversationBlockedByUser", "User blocked the conversation with the bot.")
}

func (f *Fake) token(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "https://api.botframework.com/.default" ||
		r.FormValue("client_id") != AppID || r.FormValue("client_secret") != Password || f.Failing(adaptertest.Revoked, chat.Address{}) {
		adaptertest.WriteJSON(w, http.StatusUnauthorized, object{"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret provided."})
		return
	}
	adaptertest.WriteJSON(w, http.StatusOK, object{"access_token": accessToken, "token_type": "Bearer", "expires_in": 3599})
}

func (f *Fake) open(_ http.Header, r *http.Request) (int, object) {
	var in struct {
		Bot         struct{ ID string }
		Members     []struct{ ID approval.UserID }
		ChannelData struct{ Tenant struct{ ID string } }
	}
	if json.NewDecoder(r.Body).Decode(&in) != nil || in.Bot.ID != "28:"+AppID || len(in.Members) != 1 || in.ChannelData.Tenant.ID != TenantID {
		return failure(http.StatusBadRequest, "BadSyntax", "A bot, one member and the tenant are required.")
	}
	f.opened.Add(1)
	return http.StatusCreated, object{"id": conversationOf(chat.Address{User: in.Members[0].ID})}
}

func (f *Fake) members(_ http.Header, r *http.Request) (int, object) {
	if f.Failing(adaptertest.Refused, addressOf(r.PathValue("in"))) {
		return blocked()
	}
	return http.StatusOK, object{"members": []object{}}
}

type wireActivity struct {
	Type, Text  string
	Attachments []struct {
		ContentType string
		Content     struct {
			Version string
			Body    []struct {
				Type    string
				Inlines []struct{ Type, Text string }
				Actions []struct {
					Type, Title string
					Data        struct{ Token string }
				}
			}
		}
	}
}

func (f *Fake) write(header http.Header, r *http.Request) (int, object) {
	raw, err := io.ReadAll(r.Body)
	to := addressOf(r.PathValue("in"))
	var wire wireActivity
	switch fault := f.AttemptHTTP(r, to); {
	case fault.Kind == adaptertest.ServerError:
		return failure(http.StatusBadGateway, "ServiceError", "Service dependency issue.")
	case fault.Kind == adaptertest.RateLimited:
		header.Set("Retry-After", fmt.Sprint(fault.Wait.Seconds()))
		return failure(http.StatusTooManyRequests, "Throttled", "Too many requests.")
	case fault.Kind == adaptertest.Refused:
		return blocked()
	case f.conflict.Swap(false):
		return failure(http.StatusPreconditionFailed, "PreconditionFailed", "Precondition failed, please try again.")
	case 2*chattext.UTF16Len(string(raw)) > maxActivity:
		return failure(http.StatusRequestEntityTooLarge, "MessageSizeTooBig", "Message size too large.")
	case err != nil || json.Unmarshal(raw, &wire) != nil || wire.Type != "message":
		return failure(http.StatusBadRequest, "BadSyntax", "Invalid activity.")
	case wire.Text != "" && len(wire.Attachments) > 0:
		return failure(http.StatusBadRequest, "BadSyntax", "Activity resulted into multiple skype activities")
	}
	f.connector.Store("/" + r.PathValue("connector") + "/")
	next := wire.shown()
	next.To = to
	if r.Method == http.MethodPost {
		next.ID = fmt.Sprint(1_800_000_000_000 + f.posts.Add(1)) // never the id of a person's activity
		return http.StatusCreated, object{"id": f.Post(next).ID}
	}
	if m, found := f.Message(r.PathValue("id")); !found || m.To != to {
		return failure(http.StatusNotFound, "ActivityNotFoundInConversation", "Conversation not found.")
	}
	f.Edit(r.PathValue("id"), func(m *adaptertest.Message) {
		m.Text, m.Buttons, m.Fired, m.Time = next.Text, next.Buttons, next.Fired, next.Time
	})
	return http.StatusOK, object{"id": r.PathValue("id")}
}

// shown knows only the elements that are literal. Any other counts as markup.
func (w wireActivity) shown() (m adaptertest.Message) {
	var lines []string
	if w.Text != "" {
		lines, m.Fired = []string{w.Text}, []string{"Markdown text"}
	}
	for _, attachment := range w.Attachments {
		if attachment.ContentType != "application/vnd.microsoft.card.adaptive" {
			continue
		}
		for _, element := range attachment.Content.Body {
			switch element.Type {
			case "RichTextBlock":
				var line string
				for _, run := range element.Inlines {
					line += strings.ReplaceAll(run.Text, "\n", " ")
				}
				if match := localTime().FindStringSubmatch(line); match != nil {
					line = match[1]
					m.Time, _ = time.Parse(time.RFC3339, match[2]) // Teams leaves a malformed one as text
				}
				lines, m.Fired = append(lines, line), append(m.Fired, textFunction().FindAllString(line, -1)...)
			case "ActionSet":
				for _, action := range element.Actions[:min(len(element.Actions), 6)] { // the rest are out of sight
					if action.Type == "Action.Execute" && attachment.Content.Version >= "1.4" { // the version that brought it
						m.Buttons = append(m.Buttons, adaptertest.Button{Label: action.Title, Value: action.Data.Token})
					}
				}
			default:
				m.Fired = append(m.Fired, element.Type)
			}
		}
	}
	m.Text = strings.Join(lines, "\n")
	return m
}
