package discord

import (
	"strings"
	"testing"
	"unicode/utf8"

	"approvalbot/adapters/discord/discordtest"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/chat"
)

func FuzzTextStaysTextWithinItsMeasure(f *testing.F) {
	for _, seed := range []string{"", "`````", "\\", " # a\n12. b", ":a:b:", "https://a_b", "`\n``", "😀*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.Contains(text, chattext.Gap) {
			t.Skip()
		}
		out := content([]chat.Block{{Text: text}, {Text: text, Code: true}})
		shown, fired := discordtest.Display(out)
		if strings.ReplaceAll(shown, chattext.Gap, "") != text+"\n"+text || len(fired) > 0 {
			t.Errorf("%q shows as %q and sets off %q", out, shown, fired)
		}
		if chattext.UTF16Len(out) > 2*(measure(text)+chat.BlockCost) {
			t.Errorf("%q is longer than measured", out)
		}
	})
}
