package signal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/phone"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// mentionMark stands in a message's text for each mention.
const mentionMark = "\ufffc"

type received struct {
	Account  string `json:"account"`
	Envelope *struct {
		SourceNumber string       `json:"sourceNumber"`
		SourceUUID   string       `json:"sourceUuid"`
		SourceName   string       `json:"sourceName"`
		DataMessage  *dataMessage `json:"dataMessage"`
		SyncMessage  struct {
			SentMessage *struct {
				DestinationNumber string `json:"destinationNumber"`
				DestinationUUID   string `json:"destinationUuid"`
				dataMessage
			} `json:"sentMessage"`
		} `json:"syncMessage"`
	} `json:"envelope"`
}

// dataMessage is a text or a reaction. Edits come under another key, which is not read.
type dataMessage struct {
	Timestamp int64  `json:"timestamp"`
	Message   string `json:"message"`
	GroupInfo *struct {
		GroupID string `json:"groupId"`
	} `json:"groupInfo"`
	Mentions []struct {
		Number string `json:"number"`
		UUID   string `json:"uuid"`
		Start  int    `json:"start"`
	} `json:"mentions"`
	Reaction *struct {
		Emoji        string `json:"emoji"`
		AuthorNumber string `json:"targetAuthorNumber"`
		AuthorUUID   string `json:"targetAuthorUuid"`
		Timestamp    int64  `json:"targetSentTimestamp"`
		IsRemove     bool   `json:"isRemove"`
	} `json:"reaction"`
}

// incoming is a text, or an emoji put on one of the account's own messages.
type incoming struct {
	from      person
	name      string
	room      chat.RoomID
	timestamp int64

	text, emoji string
	on          int64
	// mentioned means that the text starts by mentioning the account.
	mentioned bool
}

// parseEvent returns nil for an event that decides nothing.
func parseEvent(data []byte, self person) (*incoming, error) {
	var r received
	if err := json.Unmarshal(data, &r); err != nil || r.Envelope == nil {
		return nil, err
	}
	if r.Account != "" && r.Account != string(self.number) {
		return nil, fmt.Errorf("it is for %q, but account is %s", r.Account, self.number)
	}
	e := r.Envelope
	from, m := newPerson(e.SourceNumber, e.SourceUUID), e.DataMessage
	if from.is(self) {
		// A person who shares the account writes from another device, and that
		// comes as a transcript. What they say to others in private is not for the bot.
		sent := e.SyncMessage.SentMessage
		if sent == nil || (sent.GroupInfo == nil && !newPerson(sent.DestinationNumber, sent.DestinationUUID).is(from)) {
			return nil, nil
		}
		m = &sent.dataMessage
	}
	if m == nil || (m.Reaction == nil && m.Message == "") {
		return nil, nil
	}
	if from == (person{}) || m.Timestamp == 0 {
		return nil, errors.New("it has no sender or no timestamp")
	}

	in := &incoming{from: from, name: e.SourceName, timestamp: m.Timestamp}
	if m.GroupInfo != nil {
		group, err := parseAddress(groupPrefix+m.GroupInfo.GroupID, "")
		if err != nil {
			return nil, err
		}
		in.room = group.Room
	}
	if r := m.Reaction; r != nil {
		if r.IsRemove || r.Emoji == "" || !newPerson(r.AuthorNumber, r.AuthorUUID).is(self) {
			return nil, nil
		}
		in.emoji, in.on = r.Emoji, r.Timestamp
		return in, nil
	}
	in.text = m.Message
	for _, mention := range m.Mentions {
		if mention.Start == 0 && newPerson(mention.Number, mention.UUID).is(self) {
			in.mentioned = true
		}
	}
	return in, nil
}

func (l *listener) offer(ctx context.Context, in *incoming) error {
	from := in.from
	if from.number == "" {
		from.number = l.numberOf(ctx, from.uuid)
	}
	// On somebody's own number, a mention is meant for them and not for the bot.
	if in.mentioned && !l.personal() {
		in.text = chattext.Unmention(in.text, mentionMark)
	}
	steady := cmp.Or(from.uuid, from.number)
	event := chat.Event{
		ID:    fmt.Sprintf("%d %s", in.timestamp, steady),
		From:  phone.Sender(l.named, from.number, from.uuid, in.name),
		In:    chat.Address{Room: in.room},
		Input: chat.Text{Body: in.text},
	}
	on := messageID{in.on, event.In}
	if in.room == "" {
		event.In.User, on.in.User = event.From.ID, steady
	}
	if in.emoji != "" {
		stored, err := l.Storage.Get(ctx, aliasKey(in.on))
		if err != nil {
			return err
		}
		alias, err := parseRef(chat.Ref(stored))
		if err == nil && (alias.in == on.in || (in.room == "" && alias.in == chat.Address{User: from.number})) {
			on = alias
		}
		event.Input = chat.Reaction{On: on.ref(), Emoji: in.emoji}
	}
	_, err := l.sink(ctx, event)
	return err
}

// numberOf finds the config's number for somebody who hides theirs. Signal rations
// look-ups, so there is one, and only when it is needed.
func (l *listener) numberOf(ctx context.Context, uuid approval.UserID) approval.UserID {
	if l.numbers != nil {
		return l.numbers[uuid]
	}
	uuids, err := l.Aliases(ctx, l.named)
	if err != nil {
		l.Log.Warn("could not match a hidden number to the config", "error", err)
		return ""
	}
	l.numbers = map[approval.UserID]approval.UserID{}
	for number, uuid := range uuids {
		l.numbers[uuid] = number
	}
	return l.numbers[uuid]
}

// Aliases finds the UUIDs of numbers. Signal tells nobody the number of a UUID.
func (a *adapter) Aliases(ctx context.Context, users []approval.UserID) (map[approval.UserID]approval.UserID, error) {
	var p params
	for _, user := range users {
		if !strings.HasPrefix(string(user), uuidPrefix) {
			p.Recipient = append(p.Recipient, string(user))
		}
	}
	var statuses []userStatus
	if len(p.Recipient) > 0 {
		if err := a.call(ctx, "getUserStatus", p, &statuses); err != nil {
			return nil, err
		}
	}
	uuids := map[approval.UserID]approval.UserID{}
	for _, status := range statuses {
		if p := newPerson(status.Recipient, status.UUID); p.number != "" && p.uuid != "" {
			uuids[p.number] = p.uuid
		}
	}
	return uuids, nil
}
