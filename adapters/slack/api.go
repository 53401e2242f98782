package slack

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/slack-go/slack"

	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/chat"
)

func (a *account) api(client *http.Client) *slack.Client {
	return slack.New(string(a.botToken),
		slack.OptionAPIURL(a.root+"/api/"), slack.OptionAppLevelToken(string(a.appToken)), slack.OptionHTTPClient(client))
}

// call makes one request with the library, and classes its error.
func (a *account) call(ctx context.Context, request func(*slack.Client) error) error {
	scope := httpapi.Scoped(ctx, a.HTTP)
	err := request(a.api(scope.Client()))
	if err != nil && scope.Failed() {
		return scope.Failure()
	}
	return a.classify(err)
}

func (a *account) classify(err error) error {
	if limit, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		err = chat.RetryAfter(err, httpapi.Seconds(limit.RetryAfter.Seconds()))
	} else if refusal, ok := errors.AsType[slack.SlackErrorResponse](err); ok {
		err = explain(refusal)
	}
	return httpapi.Scrub(err, a.botToken, a.appToken)
}

// errMissingScope lets Probe tell a call that it may not make from one that failed.
var errMissingScope = errors.New("missing_scope")

// explain classes a refusal, which comes with HTTP 200. One that it does not know is retried.
func explain(refusal slack.SlackErrorResponse) error {
	var advice string
	switch refusal.Err {
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type":
		advice = "the token is wrong or revoked: copy it again from the app's settings"
	case errMissingScope.Error():
		return chat.Permanent(fmt.Errorf("%w (add the scope %s and reinstall the app)", errMissingScope, refusal.Needed))
	case "channel_not_found", "not_in_channel":
		advice = "check the id, and invite the bot to the channel"
	case "messages_tab_disabled":
		advice = "turn on the Messages tab under the app's App Home"
	case "user_not_found", "user_not_visible", "user_disabled", "cannot_dm_bot":
		advice = "no active person in the workspace has that id"
	case "is_archived", "restricted_action", "restricted_action_read_only_channel", "restricted_action_thread_locked",
		"restricted_action_non_threadable_channel", "restricted_action_thread_only_channel", "posting_to_channel_denied",
		"cannot_reply_to_message", "thread_not_found", "no_permission", "access_denied", "team_access_not_granted", "ekm_access_denied":
		advice = "the bot cannot post there"
	case "accesslimited", "enterprise_is_restricted":
		advice = "the organization bars this call or this network: ask its admin"
	case "message_not_found", "cant_update_message", "edit_window_closed":
		advice = "the message is gone or can no longer be edited"
	case "file_uploads_disabled", "file_uploads_except_images_disabled", "file_upload_size_restricted", "file_type_not_allowed", "storage_limit_reached":
		advice = "the workspace does not take this file"
	case "msg_too_long", "msg_blocks_too_long", "invalid_blocks", "invalid_blocks_format", "invalid_arguments", "no_text":
		advice = "Slack refuses the message's content"
	default:
		return refusal
	}
	return chat.Permanent(fmt.Errorf("%w (%s)", refusal, advice))
}

func (a *account) Login(ctx context.Context) (string, error) {
	var me *slack.AuthTestResponse
	err := a.call(ctx, func(api *slack.Client) (err error) {
		me, err = api.AuthTestContext(ctx)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("botToken: %w", err)
	}
	a.botID.Store(&me.UserID)
	return "@" + me.User, nil
}

// mention is how the bot appears in a message's text.
func (a *account) mention(ctx context.Context) (string, error) {
	if a.botID.Load() == nil {
		if _, err := a.Login(ctx); err != nil {
			return "", err
		}
	}
	return "<@" + *a.botID.Load() + ">", nil
}

func (a *account) Probe(ctx context.Context, to chat.Address) error {
	if to.Direct() {
		a.dmChannels.Delete(to.User)
		_, err := a.channel(ctx, to)
		return err
	}
	err := a.call(ctx, func(api *slack.Client) error {
		room, err := api.GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: string(to.Room)})
		switch {
		case err != nil:
			return err
		case room.IsArchived:
			return slack.SlackErrorResponse{Err: "is_archived"}
		case room.IsChannel && !room.IsMember:
			return slack.SlackErrorResponse{Err: "not_in_channel"}
		}
		return nil
	})
	if errors.Is(err, errMissingScope) { // sending does not need that scope
		return nil
	}
	return err
}
