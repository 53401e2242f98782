package telegram_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/telegram"
	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

type (
	users  = []approval.UserID
	object = adaptertest.Object
)

func TestContract(t *testing.T) { adaptertest.Run(t, telegram.Platform, telegramtest.New) }

func BenchmarkTelegram(b *testing.B) { adaptertest.Benchmark(b, telegram.Platform, telegramtest.New) }

func start(t *testing.T) (*telegramtest.Fake, *adaptertest.Rig) {
	t.Parallel()
	fake := telegramtest.New(t)
	return fake, adaptertest.Start(t, telegram.Platform, fake)
}

func TestApproversElseOwnersAnswerBothKinds(t *testing.T) {
	for keys, want := range map[string]chat.Client{
		``:                                      {Approvers: users{"9"}, Native: chat.ToDMs},
		`allowFrom: ["5"], defaultTo: "user:6"`: {Approvers: users{"9"}, Native: chat.ToDMs},
		`execApprovals: {approvers: ["1", "tg:2", "001"], target: "both"}`: {Approvers: users{"1", "2"}, Native: chat.ToBoth},
		`execApprovals: {approvers: ["1"], enabled: false}`:                {Approvers: users{"1"}},
	} {
		adapter := adaptertest.MustLoad(t, telegram.Platform, `{botToken: "1:a", `+keys+`}`, "9")
		if got := adapter.Access(); !reflect.DeepEqual(got.Exec, want) || !reflect.DeepEqual(got.Plugin, want) {
			t.Errorf("%s: %+v, want %+v", keys, got, want)
		}
		if adapter.Traits().Typed != chat.ApproversOnly {
			t.Error("others than approvers may type /approve")
		}
	}
}

func TestBadConfigShowsTheRightForm(t *testing.T) {
	adaptertest.CheckRefused(t, telegram.Platform, map[string]string{
		`{}`:                                  "@BotFather",
		`{botToken: "1:a/../b"}`:              "@BotFather",
		`{tokenFile: "no-such-file"}`:         "no-such-file",
		`{botToken: "1:a", apiRoot: "a.com"}`: "https://api.telegram.org",
		`{botToken: "1:a", execApprovals: {approvers: ["@ada"]}}`:         "123456789",
		`{botToken: "1:a", execApprovals: {approvers: ["-100123"]}}`:      "123456789",
		`{botToken: "1:a", execApprovals: {approvers: ["+15551234567"]}}`: "123456789",
	})
}

func TestTokenFileAsAnEditorSavesIt(t *testing.T) {
	fake, path := telegramtest.New(t), filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(path, []byte("\ufeff"+telegramtest.Token+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	rig := adaptertest.NewRig(t, telegram.Platform, fake, fmt.Sprintf(`{tokenFile: %q, apiRoot: %q}`, path, fake.URL+"/"))
	rig.Send(fake.Group(0), adaptertest.Card("sent before any Listen"))
	adaptertest.CheckRefused(t, telegram.Platform, map[string]string{fmt.Sprintf(`{botToken: "1:a", tokenFile: %q}`, path): "not both"})
}

func TestATokenPastedAsAPathIsNotRepeated(t *testing.T) {
	secret := "AA" + strings.Repeat("x7Q", 11)
	if _, err := adaptertest.Load(t, telegram.Platform, `{tokenFile: "123456789:`+secret+`"}`); err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("Load = %v", err)
	}
}

func TestAddresses(t *testing.T) {
	adaptertest.CheckAddresses(t, telegram.Platform, map[[2]string]chat.Address{
		{"telegram:123"}:           {User: "123"},
		{"-100123", "77"}:          {Room: "-100123", Thread: "77"},
		{"-100123:topic:77"}:       {Room: "-100123", Thread: "77"},
		{"-100123", "1"}:           {Room: "-100123"},
		{"-100123:topic:77", "78"}: {},
		{"-100123", "general"}:     {},
		{"@channel"}:               {},
	})
}

func TestCommandsLoseTheBotsName(t *testing.T) {
	fake, rig := start(t)
	for typed, want := range map[string]string{
		"/approve@Fake_Bot a1 deny": "/approve a1 deny",
		"/pending@fake_bot":         "/pending",
		"@fake_bot approve a1":      "/approve a1",
		"/approve a1 deny a@b":      "/approve a1 deny a@b",
		"/lib/@types is the one":    "/lib/@types is the one",
		"@fake_botany hello":        "@fake_botany hello",
	} {
		fake.Type(fake.User(0), fake.Group(0), typed)
		if got := rig.Next().Input; got != (chat.Text{Body: want}) {
			t.Errorf("%q arrived as %+v, want %q", typed, got, want)
		}
	}
	fake.Type(fake.User(0), fake.Group(0), "/approve@other_bot a1 deny")
	rig.CheckQuiet()
}

func groupMessage(key string, value any) object {
	return object{"message": object{"from": object{"id": 7}, "chat": object{"id": -5}, "text": "/approve a1", key: value}}
}

func TestTextThatItsSenderDidNotWriteIsDropped(t *testing.T) {
	fake, rig := start(t)
	for _, key := range []string{"sender_chat", "forward_origin", "via_bot"} {
		fake.Push(groupMessage(key, object{"id": 1}))
	}
	rig.CheckQuiet()
}

func TestAReplyIsNoTopic(t *testing.T) {
	fake, rig := start(t)
	fake.Push(groupMessage("message_thread_id", 12))
	if got := rig.Next().In; got != (chat.Address{Room: "-5"}) {
		t.Errorf("In = %+v", got)
	}
}

func TestABatchIsHandledInOrderAndConfirmedUpToItsFirstFailure(t *testing.T) {
	fake, rig := start(t)
	rig.Stop()
	var receipts []*adaptertest.Receipt
	for _, text := range []string{"good", "bad", "later"} {
		receipts = append(receipts, fake.Type(fake.User(0), chat.Address{}, text))
	}
	var heard []string
	listen := func() error {
		return rig.Adapter.(chat.Listener).Listen(t.Context(), func(_ context.Context, e chat.Event) (chat.Reply, error) {
			heard = append(heard, e.Input.(chat.Text).Body)
			if e.Input == (chat.Text{Body: "bad"}) {
				return chat.Reply{}, os.ErrClosed
			}
			return chat.Reply{}, nil
		}, func() {})
	}
	if err := errors.Join(listen(), listen()); !errors.Is(err, os.ErrClosed) || fmt.Sprint(heard) != "[good bad bad]" {
		t.Fatal(heard, err)
	}
	for i, receipt := range receipts {
		if receipt.Confirmed() != (i == 0) {
			t.Errorf("%q confirmed: %t", receipt.Act.Text, receipt.Confirmed())
		}
	}
}

func TestALongAnswerIsClipped(t *testing.T) {
	fake, rig := start(t)
	rig.SetSink(func(context.Context, chat.Event) (chat.Reply, error) {
		return chat.Reply{Outcome: chat.Refused, Message: adaptertest.Plain(strings.Repeat("no ", 100))}, nil
	})
	_, card := rig.Send(fake.Group(0), adaptertest.Card("ls"))
	if got := fake.Press(fake.User(1), card, "Deny").AwaitAnswer(t); !strings.HasSuffix(got, "…") {
		t.Errorf("answer = %q", got)
	}
}

func TestACardFollowsAGroupThatBecameASupergroup(t *testing.T) {
	fake, rig := start(t)
	fake.Migrate("-5", fake.Group(0).Room)
	ref, card := rig.Send(chat.Address{Room: "-5"}, adaptertest.Card("ls"))
	if err := rig.Adapter.(chat.Editor).Edit(t.Context(), ref, adaptertest.Plain("Denied")); err != nil || card.To != fake.Group(0) {
		t.Errorf("the card is in %+v, and Edit = %v", card.To, err)
	}
	adaptertest.CheckPermanent(t, rig.Adapter.(chat.Prober).Probe(t.Context(), chat.Address{Room: "-5"}), string(fake.Group(0).Room))
}

func TestAWebhookIsNamedAsTheCause(t *testing.T) {
	fake := telegramtest.New(t)
	fake.SetWebhook("https://example.com/hook")
	adapter := adaptertest.NewRig(t, telegram.Platform, fake, fake.Config()).Adapter
	_, err := adapter.Login(t.Context())
	adaptertest.CheckPermanent(t, err, "deleteWebhook")
	err = adapter.(chat.Listener).Listen(t.Context(), nil, func() { t.Error("ready despite the webhook") })
	if !strings.Contains(fmt.Sprint(err), "a bot of its own") {
		t.Errorf("Listen = %v", err)
	}
}

func TestAProxysErrorPageIsRetriedAndNotRepeated(t *testing.T) {
	fake := telegramtest.New(t)
	proxy := fake.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "<h1>no upstream for "+r.URL.Path, http.StatusBadGateway)
	}))
	rig := adaptertest.NewRig(t, telegram.Platform, fake, strings.Replace(fake.Config(), fake.URL, proxy, 1))
	_, err := rig.Adapter.Send(t.Context(), fake.Group(0), adaptertest.Plain("x"))
	if permanent, _ := chat.Classify(err); permanent || fmt.Sprint(err) != "sendMessage: HTTP 502 Bad Gateway" {
		t.Errorf("Send = %v, permanent %t", err, permanent)
	}
}

func TestTheMenuListsEveryCommandAndAGroupIsToldTheBotsName(t *testing.T) {
	fake, rig := start(t)
	ctx, cancel := context.WithTimeout(t.Context(), adaptertest.Patience)
	defer cancel()
	traits := rig.Adapter.Traits()
	for i, command := range chat.Commands() {
		name, _ := fake.Menu.At(ctx, i)
		inGroup := traits.In(fake.Group(0)).Command(command.Name + " x")
		if traits.Command(command.Name) != "/"+name || inGroup != "/"+name+"@"+telegramtest.Username+" x" {
			t.Errorf("%s is %q in the menu, and %q in a group", command.Name, name, inGroup)
		}
	}
}
