package server

import (
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

func TestAPersonsOwnNumberSaysNothingToAnyoneUnlisted(t *testing.T) {
	const config = `channels: {own: {allowFrom: ["ana"]}, phone: {allowFrom: ["ana"]}},
		approvals: {exec: {enabled: true, mode: "targets", targets: [{channel: "own", to: "#family"}]}}`
	inWorld(t, config, func(t *testing.T, w *world) {
		r := w.ask("deploy")
		card := w.last("#family", "deploy")
		for _, text := range []string{"/help me carry the shopping", "!help", "/whoami", "/pending", "/freeze", "/status", "/nonsense", "/approve " + string(r.ID) + " allow-once"} {
			w.say("own", "friend", "#family", "%s", text)
			w.say("own", "friend", "", "%s", text)
		}
		for _, input := range []chat.Input{chat.Reaction{On: card.ref, Emoji: "👍"}, chat.Text{Body: "what is this?", ReplyTo: card.ref}} {
			w.emit("own", chat.Event{From: chat.Sender{ID: "friend"}, In: card.to, Input: input})
		}
		w.expect(r, approval.Pending, "")
		if said := len(w.chat("#family")) - 1 + len(w.chat("friend")); said > 0 {
			t.Fatalf("the number sent %d messages to a friend", said)
		}

		w.say("own", "ana", "", "/help")
		w.last("ana", "/pending")
		w.say("phone", "friend", "", "/whoami")
		w.last("friend", "phone:friend")
	})
}
