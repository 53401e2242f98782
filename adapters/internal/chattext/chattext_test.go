package chattext

import (
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"approvalbot/core/chat"
	_ "approvalbot/internal/seeded"
)

func TestOnlyALeadingMentionMakesACommand(t *testing.T) {
	for text, want := range map[string]string{
		"@bot approve x":    "/approve x",
		" @BOT: /approve x": "/approve x",
		"@bot,\u00a0!help":  "!help",
		"@bot ```/help```":  "```/help```",
		"<@1>pending":       "/pending",
		"@bot":              "/help",
		"@botany approve x": "@botany approve x",
		"ask @bot approve":  "ask @bot approve",
		" approve x ":       " approve x ",
	} {
		if got := Unmention(chat.Text{Body: text}, "", "@bot", "<@1>").Body; got != want {
			t.Errorf("Unmention(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestTheWordsOfAReplyStayWords(t *testing.T) {
	for text, want := range map[string]string{
		"@bot use yarn instead":      "use yarn instead",
		"@bot Stop editing the file": "Stop editing the file",
		"@bot back it up first":      "back it up first",
		"@bot freeze the versions":   "freeze the versions",
		"@bot answer in French":      "answer in French",
		"@bot Deny":                  "Deny",
		"@bot deny k7m2":             "/deny k7m2",
		"@bot 2":                     "2",
		"@bot pending":               "/pending",
		"@bot /stop k7m2":            "/stop k7m2",
		"@bot Approve k7m2 deny":     "/Approve k7m2 deny",
		"@bot":                       "/help",
	} {
		for _, reply := range []chat.Text{{Body: text, ReplyTo: "1"}, {Body: text, Root: "1"}} {
			if got := Unmention(reply, "@bot").Body; got != want {
				t.Errorf("Unmention(%+v) = %q, want %q", reply, got, want)
			}
		}
	}
}

func TestClipKeepsAllThatFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, limit := rapid.StringOf(rapid.RuneFrom([]rune("aé😀"))).Draw(t, "text"), rapid.IntRange(1, 12).Draw(t, "limit")
		if want := len(utf16.Encode([]rune(text))); UTF16Len(text) != want {
			t.Fatalf("UTF16Len = %d, want %d", UTF16Len(text), want)
		}
		got := Clip(text, limit)
		kept, cut := strings.CutSuffix(got, "…")
		if n := UTF16Len(got); n > limit || cut && n < limit-1 || cut != (UTF16Len(text) > limit) || !strings.HasPrefix(text, kept) {
			t.Fatalf("Clip = %q", got)
		}
	})
}
