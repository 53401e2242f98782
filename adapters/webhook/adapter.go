package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/callback"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const (
	timestampHeader = "Approvalbot-Timestamp"
	signatureHeader = "Approvalbot-Signature"
)

// A direction is part of what is signed, so that nothing we send can be sent back to us.
type direction string

const (
	toBridge  direction = "to-bridge"
	toGateway direction = "to-gateway"
)

type adapter struct {
	base.Account
	traits chat.Traits

	account   approval.AccountID
	secret    chat.Secret
	url, path string
}

// outgoing is a message to post, or a probe, which shows nothing.
type outgoing struct {
	Type string `json:"type"`
	ID   string `json:"id,omitempty"`
	chat.Address
	Text    string   `json:"text,omitempty"`
	ReplyTo chat.Ref `json:"replyTo,omitempty"`
}

type incoming struct {
	ID, User, Name, Room, Thread, Text string
	ReplyTo                            chat.Ref
	Bot, Edited                        bool
}

func (a *adapter) Traits() chat.Traits { return a.traits }

func (a *adapter) Login(ctx context.Context) (string, error) {
	return "bridge", a.Probe(ctx, chat.Address{})
}

func (a *adapter) Probe(ctx context.Context, to chat.Address) error {
	return a.post(ctx, outgoing{Type: "probe", Address: to})
}

func (a *adapter) Send(ctx context.Context, to chat.Address, m chat.Message) (chat.Ref, error) {
	if err := a.post(ctx, outgoing{Type: "message", ID: m.Key, Address: to, Text: m.Text(), ReplyTo: m.ReplyTo}); err != nil {
		return "", err
	}
	return chat.Ref(m.Key), nil
}

func (a *adapter) post(ctx context.Context, out outgoing) error {
	body, err := json.Marshal(out)
	if err != nil {
		return chat.Permanent(err)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url, bytes.NewReader(body))
	if err != nil {
		return chat.Permanent(httpapi.Scrub(err))
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(timestampHeader, now)
	req.Header.Set(signatureHeader, hex.EncodeToString(a.sign(toBridge, now, body)))
	resp, err := a.HTTP.Do(req)
	if err != nil {
		return fmt.Errorf("calling the bridge: %w", httpapi.Scrub(err))
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, httpapi.Bounded(resp.Body)) // only to keep the connection
	if resp.StatusCode/100 == 2 {
		return nil
	}
	err = httpapi.Explain(&httpapi.StatusError{Status: resp.StatusCode}, map[int]string{
		http.StatusUnauthorized: "the bridge needs the same secret, account id and time as the gateway",
	})
	return httpapi.Failure(fmt.Errorf("the bridge answered %w", err), resp.StatusCode, resp.Header)
}

// sign covers the account, since named accounts inherit their channel's secret.
func (a *adapter) sign(way direction, timestamp string, body []byte) []byte {
	mac := hmac.New(sha256.New, []byte(a.secret))
	fmt.Fprintf(mac, "%s\n%s\n%s\n%s", way, a.account, timestamp, body)
	return mac.Sum(nil)
}

func (a *adapter) Webhook(sink chat.Sink) (string, http.Handler) {
	return a.path, callback.Handler(a.Log, func(r *http.Request, body []byte) (any, error) {
		if err := a.authenticate(r.Header, body); err != nil {
			return nil, err
		}
		var in incoming
		if err := callback.Decode(body, &in); err != nil || in.Bot || in.Edited {
			return nil, err
		}
		event, err := in.event()
		if err != nil {
			return nil, callback.Refuse(http.StatusBadRequest, err)
		}
		_, err = sink(r.Context(), event)
		return nil, err
	})
}

func (a *adapter) authenticate(header http.Header, body []byte) error {
	timestamp := header.Get(timestampHeader)
	seconds, badTime := strconv.ParseInt(timestamp, 10, 64)
	signature, badSignature := hex.DecodeString(header.Get(signatureHeader))
	if badTime != nil || badSignature != nil || !hmac.Equal(signature, a.sign(toGateway, timestamp, body)) {
		return callback.Refuse(http.StatusUnauthorized, fmt.Errorf(
			"%s is missing, or is not the HMAC of %q, the account %q, %s and the body", signatureHeader, toGateway, a.account, timestampHeader))
	}
	return callback.Fresh(time.Unix(seconds, 0))
}

func (in *incoming) event() (chat.Event, error) {
	if !isID(in.ID) || !isID(in.User) || in.Text == "" {
		return chat.Event{}, errors.New("a message needs id and user, as strings with no spaces, and text")
	}
	to := "user:" + in.User
	if in.Room != "" {
		to = "room:" + in.Room
	}
	address, err := parseAddress(to, in.Thread)
	return chat.Event{
		ID: in.ID, From: chat.Sender{ID: approval.UserID(in.User), Name: in.Name},
		In: address, Input: chat.Text{Body: in.Text, ReplyTo: in.ReplyTo},
	}, err
}
