package qqbot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/oauth2"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/bearer"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/chat"
)

type adapter struct {
	base.Account
	api        *bearer.Client
	allowances *lru.Cache[chat.Address, *allowance]

	appID, root string
	secret      chat.Secret
}

func (a *adapter) Traits() chat.Traits {
	perChat := chat.Rate{Every: 4 * time.Second, Burst: 5} // 20 a minute
	return chat.Traits{
		Buttons: true, ShortLabels: true, Mention: true, Typed: chat.ApproversOnly, MaxText: maxText, Measure: measure,
		PerDM: perChat, PerGroup: perChat, PerAccount: chat.Rate{Every: 2400 * time.Millisecond, Burst: 5}, // 30 a minute, unless verified
	}
}

func (a *adapter) Login(ctx context.Context) (string, error) {
	var me struct{ Username string }
	err := a.call(ctx, http.MethodGet, "/users/@me", nil, &me)
	return me.Username, err
}

func (a *adapter) fetchToken(ctx context.Context) (*oauth2.Token, error) {
	in := struct {
		AppID  string `json:"appId"`
		Secret string `json:"clientSecret"`
	}{a.appID, string(a.secret)}
	var body json.RawMessage
	var out struct {
		Token   string      `json:"access_token"`
		Seconds json.Number `json:"expires_in"` // documented as a number and sent as a string
	}
	err := httpapi.Call(ctx, a.HTTP, http.MethodPost, a.root+"/app/getAppAccessToken", nil, in, &body)
	if err := decode(err, body, &out); err != nil {
		return nil, err
	}
	seconds, err := out.Seconds.Float64()
	if err != nil || out.Token == "" {
		return nil, errors.New("QQ's answer holds no token")
	}
	return &oauth2.Token{AccessToken: out.Token, TokenType: "QQBot", Expiry: time.Now().Add(httpapi.Seconds(seconds))}, nil
}

// call repeats a request once with a new token. QQ reports an expired one under status 500 as well as 401.
func (a *adapter) call(ctx context.Context, method, path string, in, out any) error {
	err := a.callOnce(ctx, method, path, in, out)
	if refusal, ok := errors.AsType[*apiError](err); ok && refusal.code == codeTokenExpired {
		a.api.Forget(ctx)
		return a.callOnce(ctx, method, path, in, out)
	}
	return err
}

const codeTokenExpired = 11244

func (a *adapter) callOnce(ctx context.Context, method, path string, in, out any) error {
	if out == nil {
		return decode(a.api.Call(ctx, method, a.root+path, in, nil), nil, nil)
	}
	var body json.RawMessage
	err := a.api.Call(ctx, method, a.root+path, in, &body)
	return decode(err, body, out)
}

// decode goes by the code in the body, since QQ sends errors with any status, 200 included.
func decode(err error, body []byte, out any) error {
	if failed, ok := errors.AsType[*httpapi.StatusError](err); ok {
		body = failed.Body
	}
	var said struct {
		Code    int
		ErrCode int `json:"err_code"`
		Message string
	}
	if json.Unmarshal(body, &said) == nil && cmp.Or(said.ErrCode, said.Code) != 0 {
		refusal := &apiError{code: cmp.Or(said.ErrCode, said.Code), message: said.Message}
		permanent, wait := chat.Classify(err)
		switch refusal.cause() {
		case unknownCause:
		case busy:
			permanent = false
		default:
			permanent = true
		}
		return &chat.Error{Err: refusal, Permanent: permanent, RetryAfter: wait}
	}
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(body, out)
}

type apiError struct {
	code    int
	message string
}

// cause groups QQ's error codes by what can be done about them.
type cause int

const (
	unknownCause cause = iota
	busy
	badCredentials
	unreachable
	linkRefused
	markdownRefused
	cueSpent
	underReview
)

func (e *apiError) cause() cause {
	switch e.code {
	case 22009, 100001, 304018, 40034100, 40054006, 40054016, 50055001, 50055002:
		return busy
	case 10004, 100007, 100016:
		return badCredentials
	case 40034101, 40034105, 40054002, 40054003, 40054004, 40054013:
		return unreachable
	case 304003, 40034028, 40054010:
		return linkRefused
	case 50055, 50056, 304036, 304037, 304041, 304057, 305007, 40034011, 40034012, 40034029, 40034124, 40034127:
		return markdownRefused
	case 304027, 304103, 40034005, 40034024, 40034025, 40034026, 40034027, 40034128, 40054005:
		return cueSpent
	case 304023, 304024:
		return underReview
	}
	return unknownCause
}

func (e *apiError) Error() string {
	text := fmt.Sprintf("QQ error %d: %.200q", e.code, e.message)
	switch e.cause() {
	case badCredentials:
		return text + "; check appId and clientSecret"
	case unreachable:
		return text + "; the bot must be a friend or in the group, and be allowed to send messages unprompted"
	default:
		return text
	}
}

func causeOf(err error) cause {
	if e, ok := errors.AsType[*apiError](err); ok {
		return e.cause()
	}
	return unknownCause
}
