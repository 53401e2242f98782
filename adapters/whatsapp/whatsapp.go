// Package whatsapp connects to WhatsApp as a linked device. The nowhatsapp build
// tag leaves the connection out, and with it a GPL-3.0 library.
// A message is acknowledged only once it is stored, and a device has one connection at a time.
package whatsapp

import (
	"fmt"
	"strings"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/phone"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// The endings of WhatsApp's ids. The digits of a LID are not a phone number.
const (
	phoneSuffix = "@s.whatsapp.net"
	lidSuffix   = "@lid"
	groupSuffix = "@g.us"
)

// Platform is WhatsApp.
var Platform = &chat.Platform{
	Name:         "whatsapp",
	Title:        "WhatsApp",
	ParseUser:    parseUser,
	ParseAddress: parseAddress,
	New:          newAdapter,
	CreateTables: createTables,
	Onboarding: chat.Onboarding{
		Steps: []string{
			"Open Linked devices on the phone that has the bot's number, and choose Link a device.",
			"From your own number, send the bot's number a message: WhatsApp may not let it write first.",
			"A spare number is best: WhatsApp may ban one that uses an unofficial client.",
		},
		ApproverKeys: []string{"allowFrom"},
	},
}

func bare(s string) string { return chattext.TrimPrefixes(s, "whatsapp:") }

func parseUser(s string) (approval.UserID, error) {
	id := bare(s)
	if digits, ok := strings.CutSuffix(id, lidSuffix); ok && chattext.IsDigits(digits) {
		return approval.UserID(id), nil
	}
	if digits, ok := strings.CutSuffix(id, phoneSuffix); ok {
		id = "+" + digits
	}
	if number, ok := phone.Parse(id); ok {
		return number, nil
	}
	return "", fmt.Errorf(`%q is not a WhatsApp id; write a number with its country code, like "+15551234567"`, s)
}

func parseAddress(to, thread string) (chat.Address, error) {
	if thread != "" {
		return chat.Address{}, fmt.Errorf("there are no threads on WhatsApp; leave out threadId %q", thread)
	}
	if group, ok := strings.CutSuffix(bare(to), groupSuffix); ok && chattext.IsDigits(strings.Replace(group, "-", "", 1)) {
		return chat.Address{Room: chat.RoomID(group + groupSuffix)}, nil
	}
	user, err := parseUser(to)
	if err != nil {
		return chat.Address{}, fmt.Errorf(`%w, or a group like "120363012345678901@g.us"`, err)
	}
	return chat.Address{User: user}, nil
}
