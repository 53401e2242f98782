package slack

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/slack-go/slack"

	"approvalbot/adapters/internal/callback"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/chat"
)

// httpAdapter takes events, presses and slash commands as signed requests to one path.
type httpAdapter struct {
	*account
	signingSecret chat.Secret
	path          string
}

func (a httpAdapter) Webhook(sink chat.Sink) (string, http.Handler) {
	reject := callback.Rejecter(a.Log)
	return a.path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, ok := httpapi.ReadEvent(w, r)
		if !ok {
			return
		}
		if err := a.verify(r.Header, body); err != nil {
			reject(w, callback.Refuse(http.StatusUnauthorized, fmt.Errorf("%w; check signingSecret and this machine's clock", err)))
			return
		}
		ack := func(body any) { a.acknowledge(w, body) }
		p := a.decodeBody(body)
		if p.Type == "url_verification" {
			ack(map[string]string{"challenge": p.Challenge})
			return
		}
		// Slack hangs up once it has its acknowledgement, when the private answer is still to come.
		if err := a.handle(context.WithoutCancel(r.Context()), sink, p, ack); err != nil {
			reject(w, err)
		}
	})
}

func (a httpAdapter) verify(header http.Header, body []byte) error {
	verifier, err := slack.NewSecretsVerifier(header, string(a.signingSecret))
	if err != nil {
		return err
	}
	if _, err := verifier.Write(body); err != nil {
		return err
	}
	return verifier.Ensure()
}

// decodeBody goes by the body, which is signed, and not by its Content-Type, which is not.
func (a httpAdapter) decodeBody(body []byte) payload {
	form, err := url.ParseQuery(string(body))
	switch {
	case err != nil || json.Valid(body):
		return a.decode(body)
	case form.Has("command"):
		return payload{
			Command: form.Get("command"), Text: form.Get("text"), TriggerID: form.Get("trigger_id"), ResponseURL: chat.Secret(form.Get("response_url")),
			UserID: form.Get("user_id"), UserName: form.Get("user_name"), ChannelID: form.Get("channel_id"),
		}
	default:
		return a.decode([]byte(form.Get("payload")))
	}
}

// acknowledge completes the response while the handler may still have work to do.
func (a httpAdapter) acknowledge(w http.ResponseWriter, body any) {
	var data []byte
	var err error
	if body != nil {
		w.Header().Set("Content-Type", "application/json")
		data, err = json.Marshal(body)
	}
	if err == nil {
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		_, err = w.Write(data)
	}
	if err == nil {
		err = http.NewResponseController(w).Flush()
	}
	if err != nil {
		a.Log.Warn("could not acknowledge an event", "error", err)
	}
}
