package telegram

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	tgbotapi "github.com/go-telegram-bot-api/telegram-bot-api/v5"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/chat"
)

const (
	// rowWidth is about how many characters of labels a phone shows side by side.
	rowWidth = 36
	// maxLiveWords bounds a block's entities, since Telegram ignores those past a
	// message's hundredth. The last one stretches over the rest.
	maxLiveWords = 3
)

func (a *adapter) Send(ctx context.Context, to chat.Address, m chat.Message) (chat.Ref, error) {
	params := destination(to)
	if err := render(params, m); err != nil {
		return "", err
	}
	if chatID, messageID, ok := splitRef(m.ReplyTo); ok && chatID == params["chat_id"] {
		params["reply_to_message_id"] = messageID
		params.AddBool("allow_sending_without_reply", true)
	}
	method, files := "sendMessage", []tgbotapi.RequestFile(nil)
	if m.File != nil {
		method = "sendDocument"
		files = append(files, tgbotapi.RequestFile{Name: "document", Data: tgbotapi.FileBytes{Name: m.File.Name, Bytes: []byte(m.File.Text)}})
	}
	var sent struct {
		ID int64 `json:"message_id"`
	}
	refusal, err := a.call(ctx, method, params, &sent, files...)
	if refusal.MigrateToChatID != 0 {
		a.Log.Warn("the group became a supergroup: put its new id in the config", "old", to.Room, "new", refusal.MigrateToChatID)
		params.AddNonZero64("chat_id", refusal.MigrateToChatID)
		_, err = a.call(ctx, method, params, &sent, files...)
	}
	if err != nil {
		return "", err
	}
	return makeRef(params["chat_id"], sent.ID), nil
}

func (a *adapter) Edit(ctx context.Context, ref chat.Ref, m chat.Message) error {
	chatID, messageID, ok := splitRef(ref)
	if !ok {
		return chat.Permanent(fmt.Errorf("%q is not a Telegram message", ref))
	}
	params := tgbotapi.Params{"chat_id": chatID, "message_id": messageID, "reply_markup": `{"inline_keyboard":[]}`}
	if err := render(params, m); err != nil {
		return err
	}
	refusal, err := a.call(ctx, "editMessageText", params, nil)
	if strings.Contains(refusal.Message, "message is not modified") {
		return nil
	}
	return err
}

func makeRef(chatID string, messageID int64) chat.Ref {
	return chat.Ref(chatID + "/" + strconv.FormatInt(messageID, 10))
}

func splitRef(ref chat.Ref) (chatID, messageID string, ok bool) { return strings.Cut(string(ref), "/") }

func destination(to chat.Address) tgbotapi.Params {
	params := tgbotapi.Params{"chat_id": string(to.Room)}
	if to.Direct() {
		params["chat_id"] = string(to.User)
	}
	params.AddNonEmpty("message_thread_id", string(to.Thread))
	return params
}

// render sets no parse mode, so nothing in the text is markup.
func render(params tgbotapi.Params, m chat.Message) error {
	textKey, entitiesKey := "text", "entities"
	if m.File != nil {
		textKey, entitiesKey = "caption", "caption_entities"
	}
	params[textKey] = m.Text()
	params["link_preview_options"] = `{"is_disabled":true}`
	if marked := entities(m.Blocks); len(marked) > 0 {
		if err := params.AddInterface(entitiesKey, marked); err != nil {
			return err
		}
	}
	if len(m.Actions) == 0 {
		return nil
	}
	return params.AddInterface("reply_markup", keyboard(m.Actions))
}

// keyboard starts a new row before a label would be cut. The buttons of a row are equally wide.
func keyboard(actions []chat.Action) tgbotapi.InlineKeyboardMarkup {
	const minLabel = 6 // which also keeps a row within Telegram's eight buttons
	var rows [][]tgbotapi.InlineKeyboardButton
	var widest int
	for _, action := range actions {
		width := max(minLabel, utf8.RuneCountInString(action.Label))
		widest = max(widest, width)
		if len(rows) == 0 || widest*(len(rows[len(rows)-1])+1) > rowWidth {
			rows, widest = append(rows, nil), width
		}
		last := &rows[len(rows)-1]
		*last = append(*last, tgbotapi.NewInlineKeyboardButtonData(action.Label, string(action.Token)))
	}
	return tgbotapi.InlineKeyboardMarkup{InlineKeyboard: rows}
}

// entities marks code blocks. In other text Telegram finds mentions and links by
// itself, except inside code, so the words that hold one become inline code.
func entities(blocks []chat.Block) []tgbotapi.MessageEntity {
	var marked []tgbotapi.MessageEntity
	offset := 0
	for _, block := range blocks {
		length := chattext.UTF16Len(block.Text)
		if block.Code && length > 0 {
			marked = append(marked, tgbotapi.MessageEntity{Type: "pre", Offset: offset, Length: length})
		} else {
			marked = append(marked, liveWords(block.Text, offset)...)
		}
		offset += length + len("\n")
	}
	return marked
}

func liveWords(text string, offset int) []tgbotapi.MessageEntity {
	var marked []tgbotapi.MessageEntity
	for word := range strings.FieldsSeq(text) {
		before, after, _ := strings.Cut(text, word)
		start := offset + chattext.UTF16Len(before)
		text, offset = after, start+chattext.UTF16Len(word)
		switch {
		case !strings.Contains(word, "@") && !strings.Contains(word, "://"):
		case len(marked) < maxLiveWords:
			marked = append(marked, tgbotapi.MessageEntity{Type: "code", Offset: start, Length: offset - start})
		default:
			last := &marked[len(marked)-1]
			last.Length = offset - last.Offset
		}
	}
	return marked
}
