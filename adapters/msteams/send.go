package msteams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/bearer"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/chat"
)

// The keys of a conversation reference in Storage.
const (
	dmOf      = "dm/"      // + user: the id of their personal conversation
	serviceOf = "service/" // + conversation, with no thread: its verified service URL
)

type adapter struct {
	base.Account
	api      *bearer.Client
	verifier *bearer.Verifier

	appID, tenant, service, path string
}

func (a *adapter) Traits() chat.Traits {
	perChat := chat.Rate{Every: 2010 * time.Millisecond, Burst: 7} // 7 in a second, 1,800 in an hour
	return chat.Traits{
		Buttons: true, Mention: true, Typed: chat.Commanders, MaxText: maxText, Measure: measure, LocalTime: true,
		PerDM: perChat, PerGroup: perChat, PerAccount: chat.Rate{Every: 25 * time.Millisecond, Burst: 10}, // 50 a second
	}
}

func (a *adapter) Login(ctx context.Context) (string, error) {
	held, fresh, err := a.api.Token(ctx, nil)
	if err == nil && !fresh { // only a new token shows that the secret still works
		_, _, err = a.api.Token(ctx, held)
	}
	if err != nil {
		return "", err
	}
	return a.appID, a.verifier.Refresh(ctx)
}

func (a *adapter) Probe(ctx context.Context, to chat.Address) error {
	conversation, err := a.conversation(ctx, to.Conversation())
	if err != nil {
		return err
	}
	return a.callIn(ctx, http.MethodGet, conversation, "pagedmembers", nil, nil)
}

func (a *adapter) Send(ctx context.Context, to chat.Address, m chat.Message) (chat.Ref, error) {
	conversation, err := a.conversation(ctx, to)
	if err != nil {
		return "", err
	}
	var sent identified
	if err := a.callIn(ctx, http.MethodPost, conversation, "activities", render(m), &sent); err != nil {
		return "", err
	}
	if sent.ID == "" {
		return "", errors.New("the connector's answer names no activity")
	}
	return refTo(conversation, sent.ID), nil
}

func (a *adapter) Edit(ctx context.Context, ref chat.Ref, m chat.Message) error {
	conversation, id, ok := strings.Cut(string(ref), " ")
	if !ok {
		return chat.Permanent(fmt.Errorf("%q is not a Teams message", ref))
	}
	return a.callIn(ctx, http.MethodPut, conversation, "activities/"+url.PathEscape(id), render(m), nil)
}

// Thread needs no call: every post in a team's channel starts a thread.
func (*adapter) Thread(_ context.Context, in chat.Address, root chat.Ref, _ string) (chat.Address, error) {
	if !strings.HasSuffix(string(in.Room), "@thread.tacv2") {
		return chat.Address{}, chat.Permanent(errors.New("only a team's channel has threads"))
	}
	_, post, _ := strings.Cut(string(root), " ")
	in.Thread = chat.ThreadID(post)
	return in, nil
}

// refTo leaves out the thread that a top-level post starts, which only its clicks name.
func refTo(conversation, activity string) chat.Ref {
	return chat.Ref(strings.TrimSuffix(conversation, threadMark+activity) + " " + activity)
}

type identified struct {
	ID string `json:"id"`
}

// conversation returns the connector's id for an address. It opens a DM if need be, which shows nothing.
func (a *adapter) conversation(ctx context.Context, to chat.Address) (string, error) {
	if to.Thread != "" {
		return string(to.Room) + threadMark + string(to.Thread), nil
	}
	if !to.Direct() {
		return string(to.Room), nil
	}
	if known, err := a.Storage.Get(ctx, dmOf+string(to.User)); err != nil || known != nil {
		return string(known), err
	}
	var open struct {
		Bot         identified    `json:"bot"`
		Members     [1]identified `json:"members"`
		ChannelData struct {
			Tenant identified `json:"tenant"`
		} `json:"channelData"`
	}
	open.Bot.ID, open.Members[0].ID, open.ChannelData.Tenant.ID = "28:"+a.appID, string(to.User), a.tenant
	var dm identified
	if err := a.call(ctx, http.MethodPost, a.service, "", open, &dm); err != nil {
		return "", fmt.Errorf("opening a DM with %s: %w", to.User, err)
	}
	if dm.ID == "" {
		return "", errors.New("the connector's answer names no conversation")
	}
	return dm.ID, a.PutIfChanged(ctx, dmOf+string(to.User), dm.ID)
}

func withoutThread(conversation string) string {
	room, _, _ := strings.Cut(conversation, threadMark)
	return room
}

func serviceKey(conversation string) string { return serviceOf + withoutThread(conversation) }

func (a *adapter) callIn(ctx context.Context, method, conversation, path string, in, out any) error {
	service, err := a.Storage.Get(ctx, serviceKey(conversation))
	if err != nil {
		return err
	}
	return a.call(ctx, method, cmp.Or(string(service), a.service), "/"+url.PathEscape(conversation)+"/"+path, in, out)
}

func (a *adapter) call(ctx context.Context, method, service, path string, in, out any) error {
	const install = "the app must be installed, and not blocked, for that person, team or chat"
	err := httpapi.Explain(a.api.Call(ctx, method, strings.TrimRight(service, "/")+"/v3/conversations"+path, in, out), map[int]string{
		http.StatusUnauthorized: "add the Microsoft Teams channel to the Azure Bot; a multi-tenant bot needs tokenUrl",
		http.StatusForbidden:    install,
		http.StatusNotFound:     install,
	})
	if failed, ok := errors.AsType[*httpapi.StatusError](err); ok && failed.Status == http.StatusPreconditionFailed {
		return chat.RetryAfter(err, 0) // another write to the conversation got in first
	}
	return err
}
