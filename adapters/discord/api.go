package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/bwmarrin/discordgo"

	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/chat"
)

const (
	codeNoMutualServer = 50278
	// codeCannotQuote means that the bot lacks the permission Read Message History.
	codeCannotQuote   = 160002
	codeOldEditsLimit = 30046
)

// request is one call of the REST API.
type request struct {
	method, path string
	body, result any
	file         *chat.File
	// secret is a part of the path that no error may hold.
	secret chat.Secret
}

// call makes one attempt. If Discord refuses, it also returns Discord's code.
func (a *adapter) call(ctx context.Context, r request) (code int, err error) {
	// A session of its own keeps the library's rate limiter, which sleeps, out of
	// the way; its zero value retries nothing.
	session := &discordgo.Session{
		Token:       "Bot " + string(a.token),
		UserAgent:   "DiscordBot (https://github.com/bwmarrin/discordgo, v" + discordgo.VERSION + ")",
		Ratelimiter: discordgo.NewRatelimiter(),
		LogLevel:    discordgo.LogError - 1,
	}
	scope := httpapi.Scoped(ctx, a.HTTP)
	session.Client = scope.Client()

	answer, err := r.do(session, a.root+"/api/v"+discordgo.APIVersion+"/"+r.path)
	if err == nil && r.result != nil {
		err = json.Unmarshal(answer, r.result)
	}
	if limit, ok := errors.AsType[*discordgo.RateLimitError](err); ok {
		wait := max(httpapi.Seconds(limit.RetryAfter.Seconds()), httpapi.RetryAfter(scope.Header))
		return 0, chat.RetryAfter(errors.New("rate limited"), wait)
	}
	if refusal, ok := errors.AsType[*discordgo.RESTError](err); ok && refusal.Message != nil && refusal.Message.Message != "" {
		code, err = refusal.Message.Code, explain(refusal.Message, scope)
	} else if scope.Failed() {
		err = scope.Failure()
	}
	return code, httpapi.Scrub(err, a.token, r.secret)
}

func (r request) do(session *discordgo.Session, target string) ([]byte, error) {
	if r.file == nil {
		return session.Request(r.method, target, r.body)
	}
	file := &discordgo.File{Name: r.file.Name, ContentType: "text/plain; charset=utf-8", Reader: strings.NewReader(r.file.Text)}
	contentType, body, err := discordgo.MultipartBodyWithJSON(r.body, []*discordgo.File{file})
	if err != nil {
		return nil, err
	}
	return session.RequestWithLockedBucket(r.method, target, contentType, body, session.Ratelimiter.LockBucket(target), 0)
}

func explain(refusal *discordgo.APIErrorMessage, scope *httpapi.Scope) error {
	text := refusal.Message
	if refusal.Code != 0 {
		text = fmt.Sprintf("%s, code %d", text, refusal.Code)
	}
	switch refusal.Code {
	case discordgo.ErrCodeOpeningDirectMessagesTooFast, codeOldEditsLimit:
		return chat.RetryAfter(errors.New(text), httpapi.RetryAfter(scope.Header))
	case discordgo.ErrCodeCannotSendMessagesToThisUser, codeNoMutualServer:
		text += " (this person does not accept direct messages from the bot: they must share a server with it, allow Direct Messages in that server's privacy settings, and not have blocked it)"
	case discordgo.ErrCodeMissingAccess, discordgo.ErrCodeMissingPermissions:
		text += " (give the bot View Channel, Send Messages and Send Messages in Threads there)"
	case discordgo.ErrCodeUnknownChannel:
		text += " (a person is written user:<id>, and a bare id is a channel)"
	}
	if scope.Status == http.StatusUnauthorized {
		text += " (" + badToken + ")"
	}
	return httpapi.Failure(errors.New(text), scope.Status, scope.Header)
}

const badToken = "the bot token is wrong or revoked: reset it in Discord's developer portal"

func (a *adapter) Login(ctx context.Context) (string, error) {
	var me discordgo.User
	if _, err := a.call(ctx, request{method: http.MethodGet, path: "users/@me", result: &me}); err != nil {
		return "", err
	}
	var application struct {
		Endpoint string `json:"interactions_endpoint_url"`
	}
	_, err := a.call(ctx, request{method: http.MethodGet, path: "applications/@me", result: &application})
	if err == nil && application.Endpoint != "" {
		return "", chat.Permanent(fmt.Errorf("%s has an Interactions Endpoint URL, which gets every button press: clear it in Discord's developer portal", me.Username))
	}
	return me.Username, nil
}

// Probe sends an empty message. Discord has no way to ask whether somebody takes
// direct messages, but it checks that before it finds the message empty.
func (a *adapter) Probe(ctx context.Context, to chat.Address) error {
	channel, err := a.channel(ctx, to)
	if err != nil {
		return err
	}
	code, err := a.call(ctx, request{method: http.MethodPost, path: "channels/" + channel + "/messages", body: render(chat.Message{})})
	if code == discordgo.ErrCodeCannotSendEmptyMessage {
		return nil
	}
	return err
}
