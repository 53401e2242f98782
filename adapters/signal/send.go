package signal

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// editWindow is how long Signal's own apps offer to edit a message.
const editWindow = 24 * time.Hour

// messageID is how Signal names a message: by when its author sent it. A direct
// chat is named by UUID wherever signal-cli knew one.
type messageID struct {
	timestamp int64
	in        chat.Address
}

func (m messageID) ref() chat.Ref {
	return chat.Ref(fmt.Sprintf("%d %s%s", m.timestamp, m.in.User, m.in.Room))
}

func parseRef(ref chat.Ref) (messageID, error) {
	stamp, to, _ := strings.Cut(string(ref), " ")
	timestamp, badStamp := strconv.ParseInt(stamp, 10, 64)
	in, badAddress := parseAddress(to, "")
	if badStamp != nil || badAddress != nil {
		return messageID{}, chat.Permanent(fmt.Errorf("%q does not name a Signal message", ref))
	}
	return messageID{timestamp, in}, nil
}

// aliasKey is where a message's Ref is stored if a reaction would not spell it:
// the recipient's UUID was unknown, or an edit gave the message a new timestamp.
func aliasKey(timestamp int64) string { return "alias " + strconv.FormatInt(timestamp, 10) }

// revisionKey is where the timestamp of the last edit of a card is stored.
func revisionKey(ref chat.Ref) string { return "revision " + string(ref) }

// noteToSelf is stored as the revision of a message in that chat. Its Ref may name a UUID that the config does not.
const noteToSelf = "note to self"

func (a *adapter) Send(ctx context.Context, to chat.Address, m chat.Message) (chat.Ref, error) {
	p := render(to, m)
	// Without this a note to oneself makes no sound.
	p.NotifySelf = to.Direct() && (to.User == a.self.number || to.User == a.self.uuid)
	if card, err := parseRef(m.ReplyTo); err == nil {
		p.QuoteTimestamp, p.QuoteAuthor = card.timestamp, a.self.number
	}
	result, err := a.send(ctx, p)
	if err != nil {
		return "", err
	}
	sent := messageID{result.Timestamp, to}
	if to.Direct() && !strings.HasPrefix(string(to.User), uuidPrefix) {
		if uuid := result.recipient(); uuid != "" {
			sent.in.User = uuid
		} else {
			a.remember(ctx, aliasKey(sent.timestamp), string(sent.ref()))
		}
	}
	if p.NotifySelf {
		a.remember(ctx, revisionKey(sent.ref()), noteToSelf)
	}
	return sent.ref(), nil
}

func (a *adapter) Edit(ctx context.Context, ref chat.Ref, m chat.Message) error {
	original, err := parseRef(ref)
	if err != nil {
		return err
	}
	// The daemon sends a late edit and the apps then ignore it, so the time is checked here.
	if time.Since(time.UnixMilli(original.timestamp)) > editWindow {
		return chat.Permanent(fmt.Errorf("a Signal message can be edited for only %d hours", editWindow/time.Hour))
	}
	p := render(original.in, m)
	revision, err := a.Storage.Get(ctx, revisionKey(ref))
	if err != nil {
		return err
	}
	if string(revision) == noteToSelf {
		return chat.Permanent(errors.New("an edit in Note to Self does not reach an iPhone"))
	}
	p.EditTimestamp, err = strconv.ParseInt(string(revision), 10, 64)
	if err != nil {
		p.EditTimestamp = original.timestamp
	}
	result, err := a.send(ctx, p)
	if err == nil { // a reply to a closed card must find it too
		a.remember(ctx, aliasKey(result.Timestamp), string(ref))
		a.remember(ctx, revisionKey(ref), strconv.FormatInt(result.Timestamp, 10))
	}
	return err
}

// remember cannot fail a send, which would only post the message again.
func (a *adapter) remember(ctx context.Context, key, value string) {
	if err := a.Storage.Put(ctx, key, []byte(value)); err != nil {
		a.Log.Warn("reactions and replies to a message may not count; /approve still does", "error", err)
	}
}

// render needs no escapes: Signal has styles, mentions and previews only as parameters.
func render(to chat.Address, m chat.Message) params {
	p := addressed(to)
	p.Message = m.Text()
	if m.File != nil {
		p.Attachment = []string{"data:text/plain;filename=" + m.File.Name + ";base64," + base64.StdEncoding.EncodeToString([]byte(m.File.Text))}
	}
	start := 0
	for _, block := range m.Blocks {
		length := chattext.UTF16Len(block.Text)
		if block.Code && length > 0 {
			p.TextStyle = append(p.TextStyle, fmt.Sprintf("%d:%d:MONOSPACE", start, length))
		}
		start += length + len("\n")
	}
	return p
}

func (a *adapter) send(ctx context.Context, p params) (result sendResult, err error) {
	if err := a.call(ctx, "send", p, &result); err != nil {
		return result, err
	}
	if result.Timestamp == 0 {
		return result, errors.New("signal-cli's answer names no message")
	}
	return result, result.failure()
}

type sendResult struct {
	Timestamp int64 `json:"timestamp"`
	Results   []struct {
		Address struct {
			UUID string `json:"uuid"`
		} `json:"recipientAddress"`
		Type       string  `json:"type"`
		RetryAfter float64 `json:"retryAfterSeconds"`
	} `json:"results"`
}

func (r *sendResult) recipient() (uuid approval.UserID) {
	if len(r.Results) == 1 {
		uuid, _ = parseUUID(r.Results[0].Address.UUID)
	}
	return uuid
}

// failure is nil if anybody got the message, since a retry would repeat it to a
// whole group. Otherwise it prefers the failure that a retry could mend.
func (r *sendResult) failure() error {
	var permanent, passing error
	var wait float64
	for _, result := range r.Results {
		switch result.Type {
		case "SUCCESS":
			return nil
		case "UNREGISTERED_FAILURE":
			permanent = errUnregistered
		case "IDENTITY_FAILURE":
			permanent = errors.New("the recipient's safety number has changed; check it, stop the daemon, and run `signal-cli trust`, which waits for as long as the daemon runs")
		case "INVALID_PRE_KEY_FAILURE":
			permanent = errors.New("the recipient's keys are not valid; they need to open Signal")
		case "RATE_LIMIT_FAILURE":
			passing, wait = errors.New("the account is being rate-limited by Signal"), max(wait, result.RetryAfter)
		default:
			passing = fmt.Errorf("signal-cli could not deliver the message: %s", result.Type)
		}
	}
	switch {
	case passing != nil:
		return chat.RetryAfter(passing, httpapi.Seconds(wait))
	case permanent != nil:
		return chat.Permanent(permanent)
	}
	return nil
}
