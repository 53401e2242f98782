package signal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// params are those of every method that the adapter calls.
type params struct {
	Account        approval.UserID `json:"account"`
	Recipient      []string        `json:"recipient,omitempty"`
	GroupID        []string        `json:"groupId,omitempty"`
	Message        string          `json:"message,omitempty"`
	TextStyle      []string        `json:"textStyle,omitempty"`
	Attachment     []string        `json:"attachment,omitempty"`
	NotifySelf     bool            `json:"notifySelf,omitempty"`
	EditTimestamp  int64           `json:"editTimestamp,omitempty"`
	QuoteTimestamp int64           `json:"quoteTimestamp,omitempty"`
	QuoteAuthor    approval.UserID `json:"quoteAuthor,omitempty"`
}

// addressed names a conversation as signal-cli does.
func addressed(to chat.Address) params {
	if to.Direct() {
		return params{Recipient: []string{strings.TrimPrefix(string(to.User), uuidPrefix)}}
	}
	return params{GroupID: []string{strings.TrimPrefix(string(to.Room), groupPrefix)}}
}

type request struct {
	Version string `json:"jsonrpc"`
	ID      int    `json:"id"`
	Method  string `json:"method"`
	Params  params `json:"params"`
}

// The error codes that a retry cannot mend.
const (
	userError       = -1
	untrustedKey    = -4
	captchaRejected = -6
	invalidRequest  = -32600
	unknownMethod   = -32601
	invalidParams   = -32602
)

type rpcError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data"`
}

func (e *rpcError) classed() error {
	// A send that reached nobody is a "user error" even when the network was at fault.
	var data struct{ Response sendResult }
	if json.Unmarshal(e.Data, &data) == nil && len(data.Response.Results) > 0 {
		if err := data.Response.failure(); err != nil {
			return err
		}
	}
	err := fmt.Errorf("signal-cli: %s", e.Message)
	switch {
	case e.Code == invalidParams:
		return chat.Permanent(fmt.Errorf("%w; check that account is a number that the daemon serves", err))
	// A revoked device has no code of its own.
	case strings.Contains(e.Message, "Authorization failed"), strings.Contains(e.Message, "AuthorizationFailed"):
		return chat.Permanent(fmt.Errorf("%w; register or link signal-cli again", err))
	case slices.Contains([]int{userError, untrustedKey, captchaRejected, invalidRequest, unknownMethod}, e.Code):
		return chat.Permanent(err)
	}
	return err
}

func (a *adapter) call(ctx context.Context, method string, p params, result any) error {
	p.Account = a.self.number
	answer := struct {
		Result any       `json:"result"`
		Error  *rpcError `json:"error"`
	}{Result: result}
	if err := httpapi.Call(ctx, a.HTTP, http.MethodPost, a.root+"/api/v1/rpc", nil, request{"2.0", 1, method, p}, &answer); err != nil {
		return a.unreachable(err)
	}
	if answer.Error != nil {
		return answer.Error.classed()
	}
	return nil
}

func (a *adapter) unreachable(err error) error {
	return fmt.Errorf("signal-cli at %s: %w; check that `signal-cli daemon --http` serves %s there", a.root, err, a.self.number)
}

// Login lists the account's devices, which needs Signal's servers to accept it.
func (a *adapter) Login(ctx context.Context) (string, error) {
	var devices []struct{}
	if err := a.call(ctx, "listDevices", params{}, &devices); err != nil {
		return "", err
	}
	a.hasPhone.Store(len(devices) > 1)
	return string(a.self.number), nil
}

type userStatus struct {
	Recipient    string `json:"recipient"`
	UUID         string `json:"uuid"`
	IsRegistered bool   `json:"isRegistered"`
}

type group struct {
	IsMember bool `json:"isMember"`
}

func (a *adapter) Probe(ctx context.Context, to chat.Address) error {
	if !to.Direct() {
		var groups []group
		if err := a.call(ctx, "listGroups", addressed(to), &groups); err != nil || (len(groups) > 0 && groups[0].IsMember) {
			return err
		}
		return chat.Permanent(fmt.Errorf("the bot is not in %s; add %s to it", to.Room, a.self.number))
	}
	if strings.HasPrefix(string(to.User), uuidPrefix) {
		return nil // only numbers can be looked up
	}
	var statuses []userStatus
	if err := a.call(ctx, "getUserStatus", addressed(to), &statuses); err != nil || (len(statuses) > 0 && statuses[0].IsRegistered) {
		return err
	}
	return chat.Permanent(errUnregistered)
}

var errUnregistered = errors.New("that number is not on Signal, or cannot be found by number; check it, or use uuid:<id>")
