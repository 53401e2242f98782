package googlechattest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const (
	maxMessage   = 32_000
	maxWidgets   = 100
	parameterKey = "token"
	notMember    = "This Chat app is not a member of this space."
)

// tags count even inside a code block, since Chat's documents promise nothing there.
var tags = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<(users/|customEmojis/|https?://)[^>]*>`) })

type wireMessage struct {
	Text                         string
	Thread, PrivateMessageViewer struct{ Name string }
	CardsV2                      []struct {
		Card struct {
			Sections []struct {
				Widgets []struct {
					ButtonList struct{ Buttons []wireButton }
				}
			}
		}
	}
}

type wireButton struct {
	Text    string
	OnClick struct {
		Action struct {
			Function   string
			Parameters []struct{ Key, Value string }
		}
	}
}

func (f *Fake) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", f.token)
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		adaptertest.WriteJSON(w, http.StatusOK, object{"keys": []object{adaptertest.PublicJWK(adaptertest.PlatformKey(), adaptertest.KeyID)}})
	})
	for pattern, serve := range map[string]func(*http.Request) (int, object){
		"GET /v1/spaces":                        func(*http.Request) (int, object) { return http.StatusOK, object{} },
		"GET /v1/spaces:findDirectMessage":      findDM,
		"GET /v1/spaces/{space}":                f.getSpace,
		"POST /v1/spaces/{space}/messages":      f.create,
		"PATCH /v1/spaces/{space}/messages/{m}": f.patch,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			status, body := failure(http.StatusUnauthorized, "Request had invalid authentication credentials.")
			if r.Header.Get("Authorization") == "Bearer "+accessToken && !f.Failing(adaptertest.Revoked, chat.Address{}) {
				status, body = serve(r)
			}
			adaptertest.WriteJSON(w, status, body)
		})
	}
	return mux
}

func failure(status int, message string) (int, object) {
	return status, object{"error": object{"code": status, "message": message}}
}

func (f *Fake) token(w http.ResponseWriter, r *http.Request) {
	var standard jwt.Claims
	var own struct {
		Scope string `json:"scope"`
	}
	assertion, err := jwt.ParseSigned(r.FormValue("assertion"), []jose.SignatureAlgorithm{jose.RS256})
	if err != nil || assertion.Claims(adaptertest.OtherKey().Public(), &standard, &own) != nil ||
		standard.Validate(jwt.Expected{Issuer: clientEmail, AnyAudience: jwt.Audience{"http://" + r.Host + "/token"}}) != nil ||
		own.Scope != "https://www.googleapis.com/auth/chat.bot" || r.FormValue("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer" ||
		f.Failing(adaptertest.Revoked, chat.Address{}) {
		adaptertest.WriteJSON(w, http.StatusBadRequest, object{"error": "invalid_grant", "error_description": "Invalid JWT Signature."})
		return
	}
	adaptertest.WriteJSON(w, http.StatusOK, object{"access_token": accessToken, "token_type": "Bearer", "expires_in": 3599})
}

func findDM(r *http.Request) (int, object) {
	user := r.FormValue("name")
	if !strings.HasPrefix(user, "users/1") {
		return failure(http.StatusNotFound, "No direct message exists.")
	}
	return http.StatusOK, object{"name": spaceOf(chat.Address{User: approval.UserID(user)})}
}

func addressOf(r *http.Request) chat.Address {
	name := "spaces/" + r.PathValue("space")
	if user, ok := strings.CutPrefix(name, dmPrefix); ok {
		return chat.Address{User: approval.UserID("users/" + user)}
	}
	return chat.Address{Room: chat.RoomID(name)}
}

func (f *Fake) getSpace(r *http.Request) (int, object) {
	if f.Failing(adaptertest.Refused, addressOf(r)) {
		return failure(http.StatusForbidden, notMember)
	}
	return http.StatusOK, object{"name": spaceOf(addressOf(r))}
}

// write reads a message, and returns a status other than zero if it is not taken.
func (f *Fake) write(r *http.Request) (m adaptertest.Message, status int, body object) {
	raw, err := io.ReadAll(r.Body)
	m.To = addressOf(r)
	var wire wireMessage
	err = cmp.Or(err, json.Unmarshal(raw, &wire))
	if r.FormValue("messageReplyOption") != "" && !m.To.Direct() { // without it the thread is ignored
		m.To.Thread = chat.ThreadID(wire.Thread.Name)
	}
	switch fault := f.AttemptHTTP(r, m.To); {
	case fault.Kind == adaptertest.ServerError:
		status, body = failure(http.StatusInternalServerError, "Internal error encountered.")
	case fault.Kind == adaptertest.RateLimited:
		status, body = failure(http.StatusTooManyRequests, "Resource has been exhausted.")
	case fault.Kind == adaptertest.Refused:
		status, body = failure(http.StatusForbidden, notMember)
	case err != nil || wire.Text == "" && len(wire.CardsV2) == 0:
		status, body = failure(http.StatusBadRequest, "Message cannot be empty.")
	case len(raw) > maxMessage:
		status, body = failure(http.StatusBadRequest, "The message is too large.")
	}
	m.Text, m.Fired = adaptertest.ReadFenced(wire.Text)
	m.Fired = append(m.Fired, tags().FindAllString(wire.Text, -1)...)
	m.Buttons = f.buttons(wire)
	return m, status, body
}

// buttons returns those that Chat shows and whose clicks would reach the app.
func (f *Fake) buttons(wire wireMessage) (buttons []adaptertest.Button) {
	for _, item := range wire.CardsV2 {
		widgets := 0
		for _, section := range item.Card.Sections {
			widgets += len(section.Widgets)
			if widgets > maxWidgets {
				break
			}
			for _, widget := range section.Widgets {
				for _, b := range widget.ButtonList.Buttons {
					action := b.OnClick.Action
					reaches := action.Function == AppURL || action.Function != "" && !f.isAddOn()
					if reaches && len(action.Parameters) == 1 && action.Parameters[0].Key == parameterKey {
						buttons = append(buttons, adaptertest.Button{Label: b.Text, Value: action.Parameters[0].Value})
					}
				}
			}
		}
	}
	return buttons
}

func (f *Fake) create(r *http.Request) (int, object) {
	m, status, body := f.write(r)
	if status != 0 {
		return status, body
	}
	own := rand.Text()
	_, thread, _ := strings.Cut(string(m.To.Thread), "/threads/")
	m.ID = spaceOf(m.To) + "/messages/" + cmp.Or(thread, own) + "." + own
	if request := r.FormValue("requestId"); request != "" {
		if first, repeat := f.requests.LoadOrStore(spaceOf(m.To)+request, m.ID); repeat {
			return http.StatusOK, object{"name": first}
		}
	}
	return http.StatusOK, object{"name": f.Post(m).ID}
}

func (f *Fake) patch(r *http.Request) (int, object) {
	next, status, body := f.write(r)
	if status != 0 {
		return status, body
	}
	name, mask := strings.TrimPrefix(r.URL.Path, "/v1/"), r.FormValue("updateMask")
	if _, found := f.Edit(name, func(m *adaptertest.Message) {
		if strings.Contains(mask, "text") {
			m.Text, m.Fired = next.Text, next.Fired
		}
		if strings.Contains(mask, "cards_v2") {
			m.Buttons = next.Buttons
		}
	}); !found {
		return failure(http.StatusNotFound, "Message not found.")
	}
	return http.StatusOK, object{"name": name}
}
