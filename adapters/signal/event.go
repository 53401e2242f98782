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
	Quote *struct {
		Timestamp    int64  `json:"id"`
		AuthorNumber string `json:"authorNumber"`
		AuthorUUID   string `json:"authorUuid"`
	} `json:"quote"`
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
	// on is the timestamp of the account's message that has the emoji, or that the text quotes.
	on int64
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
	if q := m.Quote; q != nil && newPerson(q.AuthorNumber, q.AuthorUUID).is(self) {
		in.on = q.Timestamp
	}
	for _, mention := range m.Mentions {
		if mention.Start == 0 && newPerson(mention.Number, mention.UUID).is(self) {
			in.mentioned = true
		}
	}
	return in, nil
}

func (l *listener) offer(ctx context.Context, in *incoming) error {
	from := in.from
	// Talk among the members of a group decides nothing, and must not use up the look-ups.
	mayBeForBot := in.room == "" || in.on != 0 || in.mentioned || strings.IndexAny(in.text, "/!") == 0
	if from.number == "" && mayBeForBot {
		from.number = l.numberOf(ctx, from.uuid)
	}
	event := chat.Event{
		ID:   fmt.Sprintf("%d %s", in.timestamp, cmp.Or(from.uuid, from.number)),
		From: phone.Sender(l.named, from.number, from.uuid, in.name),
		In:   chat.Address{Room: in.room},
	}
	if in.room == "" {
		event.In.User = event.From.ID
	}
	on, err := l.refTo(ctx, in.on, in.room, from)
	if err != nil {
		return err
	}
	text := chat.Text{Body: in.text, ReplyTo: on}
	switch {
	case in.emoji != "":
		event.Input = chat.Reaction{On: on, Emoji: in.emoji}
	case in.mentioned && !l.personal(): // on somebody's own number, a mention is meant for them
		event.Input = chattext.Unmention(text, mentionMark)
	default:
		event.Input = text
	}
	_, err = l.sink(ctx, event)
	return err
}

// refTo returns the Ref that Send gave for the account's message of that
// timestamp, in a group or else in the chat with peer.
func (l *listener) refTo(ctx context.Context, timestamp int64, room chat.RoomID, peer person) (chat.Ref, error) {
	if timestamp == 0 {
		return "", nil
	}
	on := messageID{timestamp, chat.Address{Room: room}}
	if room == "" {
		on.in.User = cmp.Or(peer.uuid, peer.number)
	}
	stored, err := l.Storage.Get(ctx, aliasKey(timestamp))
	alias, unknown := parseRef(chat.Ref(stored))
	if unknown == nil && (alias.in == on.in || room == "" && alias.in == chat.Address{User: peer.number}) {
		on = alias
	}
	return on.ref(), err
}

// numberOf finds the config's number for somebody who hides theirs. Until a person
// has shared their profile, getUserStatus gives the UUID of their number (the PNI)
// and not that of their account, and does not say which. So a miss is never final.
func (l *listener) numberOf(ctx context.Context, uuid approval.UserID) approval.UserID {
	if number, known := l.numbers[uuid]; known || !l.lookups.Allow() {
		return number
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
