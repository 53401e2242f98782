// Package configtest has made-up platforms for tests that need a loaded config and send nothing.
package configtest

import (
	"errors"
	"fmt"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config"
)

// Keys are the keys of an account on any of the platforms.
type Keys struct {
	Token         chat.Secret        `json:"token"`
	TokenFile     chat.SecretFile    `json:"tokenFile"`
	AllowFrom     []string           `json:"allowFrom"`
	ExecApprovals chat.ExecApprovals `json:"execApprovals"`
}

// Adapter holds what it was made from. It cannot send.
type Adapter struct {
	chat.Adapter
	Keys   Keys
	traits chat.Traits
	access chat.Access
}

// Traits implements chat.Adapter.
func (a *Adapter) Traits() chat.Traits { return a.traits }

// Access implements chat.Adapter.
func (a *Adapter) Access() chat.Access { return a.access }

// Env has one platform of each shape. On all of them a room is "#name", and any other word is a user.
//
//   - strict: a native client with buttons; only approvers may type.
//   - work: the same, but commanders may type, and allowFrom approves the plugin requests of its own chats.
//   - phone: reactions and no native client; allowFrom approves.
//   - spaces: buttons, in its own chats only; allowFrom approves.
//   - own: phone, on a person's own number.
//   - text: neither buttons nor reactions; allowFrom approves.
func Env(vars map[string]string) config.Env {
	thumbs := map[approval.Decision]string{approval.AllowOnce: "👍", approval.Deny: "👎"}
	forwarded := func(_ chat.Client, allowed []approval.UserID) (exec, plugin chat.Client) {
		return chat.Client{Approvers: allowed}, chat.Client{Approvers: allowed}
	}
	return config.Env{Getenv: func(name string) string { return vars[name] }, Platforms: []*chat.Platform{
		platform("strict", chat.Traits{Buttons: true}, func(native chat.Client, _ []approval.UserID) (exec, plugin chat.Client) {
			return native, native
		}),
		platform("work", chat.Traits{Buttons: true, Typed: chat.CommandersOutsideNativeDMs}, func(native chat.Client, allowed []approval.UserID) (exec, plugin chat.Client) {
			return native, chat.Client{Approvers: allowed, Native: chat.ToDMs, OwnOriginOnly: true}
		}),
		platform("phone", chat.Traits{Reactions: thumbs, Typed: chat.Commanders}, forwarded),
		platform("own", chat.Traits{Reactions: thumbs, Typed: chat.Commanders, Personal: true}, forwarded),
		platform("spaces", chat.Traits{Buttons: true, Typed: chat.Commanders}, func(_ chat.Client, allowed []approval.UserID) (exec, plugin chat.Client) {
			client := chat.Client{Approvers: allowed, Native: chat.ToOrigin, OwnOriginOnly: true}
			return client, client
		}),
		platform("text", chat.Traits{Typed: chat.Commanders}, forwarded),
	}}
}

func platform(name approval.Channel, traits chat.Traits, clients func(chat.Client, []approval.UserID) (exec, plugin chat.Client)) *chat.Platform {
	return &chat.Platform{
		Name: name, ParseUser: parseUser, ParseAddress: parseAddress,
		Onboarding: chat.Onboarding{Fields: []chat.Field{{Key: "token"}}},
		New: func(s chat.Setup) (chat.Adapter, error) {
			a := &Adapter{traits: traits}
			if err := s.Config.Decode(&a.Keys); err != nil {
				return nil, err
			}
			if strings.HasPrefix(string(a.Keys.Token), "bad") {
				return nil, fmt.Errorf("cannot use %s", string(a.Keys.Token))
			}
			approvers, approversErr := s.Users("execApprovals.approvers", a.Keys.ExecApprovals.Approvers, parseUser)
			allowed, allowedErr := s.Users("allowFrom", a.Keys.AllowFrom, parseUser)
			if len(approvers) == 0 {
				approvers = s.Owners
			}
			a.access.AllowFrom = allowed
			a.access.Exec, a.access.Plugin = clients(a.Keys.ExecApprovals.Client(approvers), allowed)
			return a, errors.Join(approversErr, allowedErr)
		},
	}
}

func parseUser(id string) (approval.UserID, error) {
	if id == "" || strings.ContainsAny(id, "@# ") {
		return "", fmt.Errorf("%q is not a user id", id)
	}
	return approval.UserID(strings.ToLower(id)), nil
}

func parseAddress(to, thread string) (chat.Address, error) {
	if strings.HasPrefix(to, "#") {
		return chat.Address{Room: chat.RoomID(to), Thread: chat.ThreadID(thread)}, nil
	}
	user, err := parseUser(to)
	return chat.Address{User: user, Thread: chat.ThreadID(thread)}, err
}
