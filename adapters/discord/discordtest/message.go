package discordtest

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"approvalbot/adapters/adaptertest"
)

type wireMessage struct {
	Content    string
	Flags      int
	Components []struct {
		Components []struct {
			Label    string
			CustomID string `json:"custom_id"`
		}
	}
	Mentions     struct{ Parse []string } `json:"allowed_mentions"`
	Nonce        string
	EnforceNonce bool `json:"enforce_nonce"`
	Reference    struct {
		MessageID string `json:"message_id"`
	} `json:"message_reference"`
}

func decodeMessage(body []byte) (in wireMessage, m adaptertest.Message, no *refusal) {
	const suppressEmbeds = 1 << 2
	switch {
	case json.Unmarshal(body, &in) != nil:
		return in, m, invalidForm
	case in.Content == "" && len(in.Components) == 0:
		return in, m, emptyMessage
	case !within(in.Content, 2000), len(in.Nonce) > 25, len(in.Components) > 5:
		return in, m, invalidForm
	}
	for _, row := range in.Components {
		for _, b := range row.Components {
			taken := slices.ContainsFunc(m.Buttons, func(other adaptertest.Button) bool { return other.Value == b.CustomID })
			if taken || len(row.Components) > 5 || !within(b.Label, 80) || !within(b.CustomID, 100) {
				return in, m, invalidForm
			}
			m.Buttons = append(m.Buttons, adaptertest.Button{Label: b.Label, Value: b.CustomID})
		}
	}
	m.Text, m.Fired = Display(timestamp.ReplaceAllStringFunc(in.Content, func(tag string) string {
		seconds, _ := strconv.ParseInt(strings.Split(tag, ":")[1], 10, 64)
		m.Time = time.Unix(seconds, 0)
		return ""
	}))
	if strings.Contains(in.Content, "@") && (in.Mentions.Parse == nil || len(in.Mentions.Parse) > 0) {
		m.Fired = append(m.Fired, "mention")
	}
	if strings.Contains(in.Content, "://") && in.Flags&suppressEmbeds == 0 {
		m.Fired = append(m.Fired, "link preview")
	}
	return in, m, nil
}

var timestamp = regexp.MustCompile(`<t:\d+:[tR]>`)

// markdown finds, leftmost first: a code block, an escape, or anything that may be markup.
var markdown = regexp.MustCompile("(?m)```\n((?s:.*?))\n?```" + `|\\([^\w\s]|_)` +
	"|[*_~`|<\\[]" + `|^ *(?:[>#+-]|\d+\.)|https?://\S*|:[a-zA-Z0-9+-]+:`)

// Display returns what a person reads of some content, and the markup that it holds besides code blocks.
func Display(content string) (text string, fired []string) {
	text = markdown.ReplaceAllStringFunc(content, func(match string) string {
		switch {
		case strings.HasPrefix(match, "```"):
			return strings.TrimSuffix(match[len("```\n"):len(match)-len("```")], "\n")
		case match[0] == '\\':
			return match[1:]
		}
		fired = append(fired, match)
		return match
	})
	return text, fired
}
