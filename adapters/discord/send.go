package discord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const buttonsPerRow = 5

// outgoing is a message as sends, edits and answers take it. The library's types have no nonce.
type outgoing struct {
	Content         string                           `json:"content"`
	Components      []discordgo.MessageComponent     `json:"components"`
	AllowedMentions discordgo.MessageAllowedMentions `json:"allowed_mentions"`
	Flags           discordgo.MessageFlags           `json:"flags"`
	Nonce           string                           `json:"nonce,omitempty"`
	EnforceNonce    bool                             `json:"enforce_nonce,omitempty"`
	Quote           *quote                           `json:"message_reference,omitempty"`
}

type quote struct {
	MessageID string `json:"message_id"`
	// MustExist stays false, so that a message whose quote was deleted is sent without it.
	MustExist bool `json:"fail_if_not_exists"`
}

type identified struct {
	ID string `json:"id"`
}

func (a *adapter) Send(ctx context.Context, to chat.Address, m chat.Message) (chat.Ref, error) {
	channel, err := a.channel(ctx, to)
	if err != nil {
		return "", err
	}
	body := render(m)
	body.Nonce, body.EnforceNonce = m.Key, m.Key != ""
	if in, message, _ := strings.Cut(string(m.ReplyTo), "/"); in == channel {
		body.Quote = &quote{MessageID: message}
	}
	var sent identified
	post := request{method: http.MethodPost, path: "channels/" + channel + "/messages", body: &body, file: m.File, result: &sent}
	code, err := a.call(ctx, post)
	if code == codeCannotQuote {
		body.Quote = nil
		_, err = a.call(ctx, post)
	}
	if err != nil {
		return "", err
	}
	return makeRef(channel, sent.ID), nil
}

// Thread relies on a thread having the id of the message that it starts at.
func (a *adapter) Thread(ctx context.Context, in chat.Address, root chat.Ref, title string) (chat.Address, error) {
	if in.Direct() {
		return chat.Address{}, chat.Permanent(errors.New("a direct chat has no threads"))
	}
	const maxName = 100
	channel, message, _ := strings.Cut(string(root), "/")
	body := struct {
		Name string `json:"name"`
	}{chattext.Clip(cmp.Or(title, "Session"), maxName)}
	code, err := a.call(ctx, request{method: http.MethodPost, path: "channels/" + channel + "/messages/" + message + "/threads", body: body})
	if err != nil && code != discordgo.ErrCodeThreadAlreadyCreatedForThisMessage {
		return chat.Address{}, err
	}
	return chat.Address{Room: chat.RoomID(message)}, nil
}

// channelInfo holds what we use of a channel.
type channelInfo struct {
	Type     discordgo.ChannelType `json:"type"`
	ParentID string                `json:"parent_id"`
}

// root returns the message at which the channel with this id starts, if it is a thread.
func (c channelInfo) root(id string) chat.Ref {
	if !(&discordgo.Channel{Type: c.Type}).IsThread() {
		return ""
	}
	return makeRef(c.ParentID, id)
}

// threadRoot looks up the root of a message's channel, which only an interaction describes.
func (a *adapter) threadRoot(ctx context.Context, channel string) chat.Ref {
	if known, ok := a.roots.Load(channel); ok {
		return known.(chat.Ref)
	}
	var described channelInfo
	if _, err := a.call(ctx, request{method: http.MethodGet, path: "channels/" + channel, result: &described}); err != nil {
		a.Log.Warn("could not tell whether a message is in a thread", "error", err)
		return ""
	}
	root := described.root(channel)
	a.roots.Store(channel, root)
	return root
}

// Edit goes through the channel, since an interaction's token dies after 15 minutes.
func (a *adapter) Edit(ctx context.Context, ref chat.Ref, m chat.Message) error {
	channel, message, ok := strings.Cut(string(ref), "/")
	if !ok {
		return chat.Permanent(fmt.Errorf("%q is not a Discord message", ref))
	}
	path := "channels/" + channel + "/messages/" + message
	if a.cleanup && len(m.Actions) == 0 {
		if removed, err := a.removeDirectCard(ctx, channel, path); removed || err != nil {
			return err
		}
	}
	_, err := a.call(ctx, request{method: http.MethodPatch, path: path, body: render(m)})
	return err
}

// removeDirectCard spares a prompt that has no buttons to lose, whose request may still be open.
func (a *adapter) removeDirectCard(ctx context.Context, channel, path string) (removed bool, err error) {
	var in discordgo.Channel
	if _, err := a.call(ctx, request{method: http.MethodGet, path: "channels/" + channel, result: &in}); err != nil || in.Type != discordgo.ChannelTypeDM {
		return false, err
	}
	var shown struct{ Components []struct{} }
	code, err := a.call(ctx, request{method: http.MethodGet, path: path, result: &shown})
	removed = len(shown.Components) > 0
	if removed {
		code, err = a.call(ctx, request{method: http.MethodDelete, path: path})
	}
	if code == discordgo.ErrCodeUnknownMessage {
		return true, nil
	}
	return removed, err
}

// channel opens a direct chat once: Discord rations those calls.
func (a *adapter) channel(ctx context.Context, to chat.Address) (string, error) {
	if !to.Direct() {
		return string(to.Room), nil
	}
	if id, ok := a.dmChannels.Load(to.User); ok {
		return id.(string), nil
	}
	body := struct {
		Recipient approval.UserID `json:"recipient_id"`
	}{to.User}
	var opened identified
	if _, err := a.call(ctx, request{method: http.MethodPost, path: "users/@me/channels", body: body, result: &opened}); err != nil {
		return "", fmt.Errorf("opening a direct chat: %w", err)
	}
	a.dmChannels.Store(to.User, opened.ID)
	return opened.ID, nil
}

func makeRef(channel, message string) chat.Ref { return chat.Ref(channel + "/" + message) }

func render(m chat.Message) outgoing {
	// Both lists are empty and not nil: null would leave the buttons, and allow mentions.
	out := outgoing{
		Content:         content(m.Blocks),
		Components:      []discordgo.MessageComponent{},
		AllowedMentions: discordgo.MessageAllowedMentions{Parse: []discordgo.AllowedMentionType{}},
		Flags:           discordgo.MessageFlagsSuppressEmbeds,
	}
	if m.Time != nil {
		out.Content += fmt.Sprintf("\n%s <t:%d:t> (<t:%[2]d:R>)", m.Time.Label, m.Time.At.Unix())
	}
	for actions := range slices.Chunk(m.Actions, buttonsPerRow) {
		var row discordgo.ActionsRow
		for _, action := range actions {
			row.Components = append(row.Components, discordgo.Button{Label: action.Label, CustomID: string(action.Token), Style: style(action.Decision)})
		}
		out.Components = append(out.Components, row)
	}
	return out
}

func style(d approval.Decision) discordgo.ButtonStyle {
	switch d {
	case approval.AllowOnce:
		return discordgo.SuccessButton
	case approval.Deny:
		return discordgo.DangerButton
	default:
		return discordgo.SecondaryButton
	}
}
