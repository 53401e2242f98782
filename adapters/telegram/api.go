package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	tgbotapi "github.com/go-telegram-bot-api/telegram-bot-api/v5"

	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/chat"
)

// call makes one request. A refusal comes back twice: as an error fit to return,
// and as Telegram put it, for the few that a caller can act on.
func (a *adapter) call(ctx context.Context, method string, params tgbotapi.Params, result any, files ...tgbotapi.RequestFile) (refusal tgbotapi.Error, err error) {
	// The library's constructor would call getMe, and its client takes no context.
	scope := httpapi.Scoped(ctx, a.HTTP)
	bot := tgbotapi.BotAPI{Token: string(a.token), Client: scope.Client()}
	bot.SetAPIEndpoint(a.endpoint)

	var resp *tgbotapi.APIResponse
	if len(files) == 0 {
		resp, err = bot.MakeRequest(method, params)
	} else {
		resp, err = bot.UploadFiles(method, params, files)
	}
	if err == nil && result != nil {
		err = json.Unmarshal(resp.Result, result)
	}
	if err == nil {
		return refusal, nil
	}
	if e, ok := errors.AsType[*tgbotapi.Error](err); ok && e.Message != "" {
		e.Code = cmp.Or(e.Code, scope.Status) // the library leaves it out after an upload
		refusal, err = *e, explain(e)
	} else if scope.Failed() {
		err = scope.Failure()
	}
	return refusal, httpapi.Scrub(fmt.Errorf("%s: %w", method, err), a.token)
}

func explain(e *tgbotapi.Error) error {
	var err error = e
	if advice := advise(e); advice != "" {
		err = fmt.Errorf("%w (%s)", e, advice)
	}
	switch {
	case e.RetryAfter > 0:
		return chat.RetryAfter(err, httpapi.Seconds(float64(e.RetryAfter)))
	case e.Code == http.StatusConflict: // also when the previous process's poll has not timed out
		return err
	default:
		return httpapi.Failure(err, e.Code, nil)
	}
}

func advise(e *tgbotapi.Error) string {
	switch {
	case e.Code == http.StatusUnauthorized, e.Code == http.StatusNotFound:
		return "the bot token is wrong or revoked: get it from @BotFather"
	case e.Code == http.StatusConflict:
		return "another program reads this bot's updates: give approvalbot a bot of its own"
	case e.MigrateToChatID != 0:
		return fmt.Sprintf("put its new id, %d, in the config", e.MigrateToChatID)
	case e.Code == http.StatusForbidden, strings.Contains(e.Message, "chat not found"):
		return "a person must open the bot's chat and press Start, and a group must have the bot as a member"
	}
	return ""
}

func (a *adapter) username(ctx context.Context) (string, error) {
	var me tgbotapi.User
	_, err := a.call(ctx, "getMe", nil, &me)
	return me.UserName, err
}

func (a *adapter) Login(ctx context.Context) (string, error) {
	name, err := a.username(ctx)
	if err != nil {
		return "", err
	}
	var webhook tgbotapi.WebhookInfo
	if _, err := a.call(ctx, "getWebhookInfo", nil, &webhook); err == nil && webhook.IsSet() {
		return "", chat.Permanent(fmt.Errorf("@%s has a webhook, which gets every answer: remove it with deleteWebhook, or give approvalbot a bot of its own", name))
	}
	return "@" + name, nil
}

// Probe shows "typing" for a moment, which Telegram refuses in a chat that the bot cannot write to.
func (a *adapter) Probe(ctx context.Context, to chat.Address) error {
	params := destination(to)
	params["action"] = tgbotapi.ChatTyping
	_, err := a.call(ctx, "sendChatAction", params, nil)
	return err
}

// setMenu lists the commands under the chat's menu button. They work without it.
func (a *adapter) setMenu(ctx context.Context) {
	var menu []tgbotapi.BotCommand
	for _, c := range chat.Commands() {
		menu = append(menu, tgbotapi.BotCommand{Command: menuName(c.Name), Description: c.Description})
	}
	params := tgbotapi.Params{}
	err := params.AddInterface("commands", menu)
	if err == nil {
		_, err = a.call(ctx, "setMyCommands", params, nil)
	}
	a.hasMenu.Store(err == nil)
	if err != nil && ctx.Err() == nil {
		a.Log.Warn("could not set the command menu", "error", err)
	}
}
