package slack

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/slack-go/slack"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// maxText is in escaped bytes. It stays clear of the 4,000 at which an edit is
// refused, and of the size that a Socket Mode acknowledgement may have.
const maxText = 3000

var (
	escaper   = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;") })
	unescaper = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">") })
)

func escape(text string) string { return escaper().Replace(text) }

// linkForm is how Slack writes whatever it takes for a link, such as the file name setup.py: <target> or <target|label>.
var linkForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<[a-z][^<>]*>`) })

// unescape returns a message as it was typed.
func unescape(text string) string {
	return unescaper().Replace(linkForm().ReplaceAllStringFunc(text, func(link string) string {
		target, label, _ := strings.Cut(link[1:len(link)-1], "|")
		_, address, _ := strings.Cut(target, ":")
		if label == "" || label == target || label == strings.TrimPrefix(address, "//") {
			return cmp.Or(label, target)
		}
		return label + " (" + target + ")"
	}))
}

func (a *account) Send(ctx context.Context, to chat.Address, m chat.Message) (chat.Ref, error) {
	channel, err := a.channel(ctx, to)
	if err != nil {
		return "", err
	}
	if m.File != nil {
		return "", a.upload(ctx, channel, to.Thread, m)
	}
	var ts string
	err = a.call(ctx, func(api *slack.Client) (err error) {
		// Edits and presses use the channel id that comes back.
		channel, ts, err = api.PostMessageContext(ctx, channel, render(m, to.Thread)...)
		return err
	})
	if err != nil {
		return "", err
	}
	return makeRef(channel, ts), nil
}

// upload shares a file. Slack posts its message later, and does not say under which ts.
func (a *account) upload(ctx context.Context, channel string, thread chat.ThreadID, m chat.Message) error {
	return a.call(ctx, func(api *slack.Client) error {
		_, err := api.UploadFileContext(ctx, slack.UploadFileParameters{
			Filename: m.File.Name, Title: m.File.Name, Content: m.File.Text, FileSize: len(m.File.Text),
			Channel: channel, ThreadTimestamp: string(thread), Blocks: slack.Blocks{BlockSet: blocks(m)},
		})
		return err
	})
}

func (a *account) Edit(ctx context.Context, ref chat.Ref, m chat.Message) error {
	channel, ts, ok := strings.Cut(string(ref), "/")
	if !ok {
		return chat.Permanent(fmt.Errorf("%q is not a Slack message", ref))
	}
	return a.call(ctx, func(api *slack.Client) error {
		_, _, _, err := api.UpdateMessageContext(ctx, channel, ts, render(m, "")...)
		return err
	})
}

// Thread needs no call: any message is the start of a thread.
func (*account) Thread(_ context.Context, in chat.Address, root chat.Ref, _ string) (chat.Address, error) {
	_, ts, _ := strings.Cut(string(root), "/")
	in.Thread = chat.ThreadID(ts)
	return in, nil
}

func makeRef(channel, ts string) chat.Ref { return chat.Ref(channel + "/" + ts) }

func (a *account) channel(ctx context.Context, to chat.Address) (string, error) {
	if !to.Direct() {
		return string(to.Room), nil
	}
	if id, ok := a.dmChannels.Load(to.User); ok {
		return id.(string), nil
	}
	id := string(to.User) // Slack takes this as a channel too
	err := a.call(ctx, func(api *slack.Client) error {
		opened, _, _, err := api.OpenConversationContext(ctx, &slack.OpenConversationParameters{Users: []string{id}})
		if opened != nil {
			id = opened.ID
		}
		return err
	})
	if err != nil {
		return "", fmt.Errorf("opening a direct chat: %w", err)
	}
	a.dmChannels.Store(to.User, id)
	return id, nil
}

// render puts the text in blocks, and again in the field that notifications show.
func render(m chat.Message, thread chat.ThreadID) []slack.MsgOption {
	options := []slack.MsgOption{
		slack.MsgOptionText(escape(m.Text()), false),
		slack.MsgOptionBlocks(blocks(m)...),
		slack.MsgOptionParse(false),
		slack.MsgOptionDisableMarkdown(),
		slack.MsgOptionDisableLinkUnfurl(),
		slack.MsgOptionDisableMediaUnfurl(),
	}
	if thread != "" {
		options = append(options, slack.MsgOptionTS(string(thread)))
	}
	if thread != "" && m.Broadcast {
		options = append(options, slack.MsgOptionBroadcast())
	}
	return options
}

// blocks uses rich text, whose text elements are never parsed.
func blocks(m chat.Message) []slack.Block {
	var parts []slack.RichTextElement
	var paragraph *slack.RichTextSectionTextElement
	for _, block := range m.Blocks {
		text := slack.NewRichTextSectionTextElement(block.Text, nil)
		switch {
		case paragraph != nil && !block.Code:
			paragraph.Text += "\n" + block.Text
		case block.Text == "": // Slack refuses an empty element
		case block.Code:
			paragraph = nil
			parts = append(parts, &slack.RichTextPreformatted{Type: slack.RTEPreformatted, Elements: []slack.RichTextSectionElement{text}})
		default:
			paragraph = text
			parts = append(parts, slack.NewRichTextSection(text))
		}
	}
	if m.Time != nil {
		inUTC := m.Time.At.UTC().Format("2 Jan 15:04 UTC")
		parts = append(parts, slack.NewRichTextSection(
			slack.NewRichTextSectionTextElement(m.Time.Label+" ", nil),
			slack.NewRichTextSectionDateElement(m.Time.At.Unix(), "{date_short_pretty} at {time}", nil, &inUTC),
		))
	}
	all := []slack.Block{slack.NewRichTextBlock("text", parts...)}
	var buttons []slack.BlockElement
	for i, action := range m.Actions {
		label := slack.NewTextBlockObject(slack.PlainTextType, action.Label, false, false)
		buttons = append(buttons, slack.NewButtonBlockElement("answer-"+strconv.Itoa(i), string(action.Token), label).WithStyle(style(action.Decision)))
	}
	if len(buttons) > 0 {
		all = append(all, slack.NewActionBlock("answers", buttons...))
	}
	return all
}

func style(d approval.Decision) slack.Style {
	switch d {
	case approval.AllowOnce:
		return slack.StylePrimary
	case approval.Deny:
		return slack.StyleDanger
	default:
		return slack.StyleDefault
	}
}
