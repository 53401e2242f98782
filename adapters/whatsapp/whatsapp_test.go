//go:build !nowhatsapp

package whatsapp_test

import (
	"context"
	"database/sql"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/store/sqlstore"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/whatsapp"
	"approvalbot/adapters/whatsapp/whatsapptest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

type (
	act   = adaptertest.Act
	users = []approval.UserID
)

func TestContract(t *testing.T) { adaptertest.Run(t, whatsapp.Platform, whatsapptest.New) }

func BenchmarkWhatsApp(b *testing.B) { adaptertest.Benchmark(b, whatsapp.Platform, whatsapptest.New) }

func start(t *testing.T) (*whatsapptest.Fake, *adaptertest.Rig, chat.Address) {
	t.Parallel()
	f := whatsapptest.New(t)
	return f, adaptertest.Start(t, f.Platform(), f), chat.Address{User: f.User(0)}
}

func TestWhoMayApprove(t *testing.T) {
	const owner approval.UserID = "+15550100009"
	for config, want := range map[string]users{
		`{allowFrom: ["whatsapp:+1 555 010 0001", "15550100001@s.whatsapp.net", "77@lid"]}`: {"+15550100001", "77@lid"},
		`{allowFrom: ["*"]}`:          nil,
		`{defaultTo: "+15550100001"}`: nil,
		`{}`:                          nil,
	} {
		got := adaptertest.MustLoad(t, whatsapp.Platform, config, owner).Access()
		for _, kind := range approval.Kinds {
			if c := got.For(kind); !slices.Equal(c.Approvers, want) || c.Native != "" || !slices.Equal(got.AllowFrom, want) {
				t.Errorf("%s: got %+v, want %q", config, got, want)
			}
		}
	}
}

func TestBadConfigNamesTheWayOut(t *testing.T) {
	adaptertest.CheckRefused(t, whatsapp.Platform, map[string]string{
		`{allowFrom: ["5550100001"]}`: "country code",
		`{allowFrom: ["12@g.us"]}`:    "country code",
		`{execApprovals: {}}`:         "execApprovals",
	})
}

func TestAddresses(t *testing.T) {
	adaptertest.CheckAddresses(t, whatsapp.Platform, map[[2]string]chat.Address{
		{"whatsapp:120363000000000001@g.us"}: {Room: "120363000000000001@g.us"},
		{"15550100001-1600000000@g.us"}:      {Room: "15550100001-1600000000@g.us"},
		{"15550100001@lid"}:                  {User: "15550100001@lid"},
		{"status@broadcast"}:                 {},
		{"+15550100001", "7"}:                {},
	})
}

func TestUnlinkedAccountSaysHowToLink(t *testing.T) {
	t.Parallel()
	f := whatsapptest.NewUnlinked(t)
	a := adaptertest.MustLoad(t, f.Platform(), "{}")
	_, loginErr := a.Login(t.Context())
	_, sendErr := a.Send(t.Context(), f.Group(0), adaptertest.Card("make"))
	for _, err := range []error{
		loginErr, sendErr, a.(chat.Prober).Probe(t.Context(), f.Group(0)),
		a.(chat.Listener).Listen(t.Context(), nil, func() { t.Error("ready while unlinked") }),
	} {
		adaptertest.CheckPermanent(t, err, "`bot link whatsapp`")
	}
}

func TestLinkingLastsAcrossARestart(t *testing.T) {
	t.Parallel()
	for number, want := range map[string][]string{
		"":                {whatsapptest.QRCode, whatsapptest.QRCode},
		"+1 555 010 0000": {whatsapptest.PairingCode},
	} {
		f := whatsapptest.NewUnlinked(t)
		r := adaptertest.NewRig(t, f.Platform(), f, "{}")
		var shown []string
		link := func(number, wantErr string) {
			shown = nil
			err := r.Adapter.(chat.Linker).Link(t.Context(), number, func(code string) { shown = append(shown, code) })
			if (err == nil) != (wantErr == "") || (err != nil && !strings.Contains(err.Error(), wantErr)) {
				t.Errorf("Link(%q) = %v, want %q", number, err, wantErr)
			}
		}
		link("555 0100", "country code")
		f.Fail(adaptertest.Fault{Kind: adaptertest.Refused})
		link(number, "not linked in time")
		f.Heal()
		link(number, "")
		if !slices.Equal(shown, want) {
			t.Errorf("showed %q, want %q", shown, want)
		}
		r.Restart()
		r.Send(f.Group(0), adaptertest.Card("make"))
		link(number, "already linked")
	}
}

// sharedDatabase is one account's Storage in a gateway that has several.
type sharedDatabase struct {
	chat.Storage
	owner chat.Storage
}

func (s sharedDatabase) Database(ctx context.Context) (*sql.DB, string, error) {
	return s.owner.Database(ctx)
}

type noKeys struct{ chat.Config }

func (noKeys) Decode(any) error { return nil }

func open(t *testing.T, f *whatsapptest.Fake, id approval.AccountID, storage chat.Storage) chat.Adapter {
	a, err := f.Platform().New(chat.Setup{Account: chat.Account{ID: id}, Config: noKeys{}, Storage: storage, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestAccountsShareADatabaseButNotADevice(t *testing.T) {
	t.Parallel()
	storage := adaptertest.NewStorage(t)
	home := open(t, whatsapptest.NewUnlinked(t), "home", storage)
	work := open(t, whatsapptest.NewUnlinked(t), "work", sharedDatabase{adaptertest.NewStorage(t), storage})
	for id, a := range map[string]chat.Adapter{"home": home, "work": work} {
		_, err := a.Login(t.Context())
		adaptertest.CheckPermanent(t, err, "--account "+id)
		if err := a.(chat.Linker).Link(t.Context(), "", func(string) {}); err != nil {
			t.Fatal(err)
		}
	}
	db, dialect, _ := storage.Database(t.Context())
	if devices, err := sqlstore.NewWithDB(db, dialect, nil).GetAllDevices(t.Context()); len(devices) != 2 || err != nil {
		t.Errorf("%d devices, %v", len(devices), err)
	}
}

func TestLIDIsNeverTakenForANumber(t *testing.T) {
	t.Parallel()
	f, storage := whatsapptest.New(t), adaptertest.NewStorage(t)
	a := open(t, f, approval.DefaultAccount, storage)
	if _, err := a.Login(t.Context()); err != nil {
		t.Fatal(err)
	}
	known := whatsapptest.LID(f.User(0))
	db, _, _ := storage.Database(t.Context())
	if _, err := db.Exec("INSERT INTO whatsmeow_lid_map (lid, pn) VALUES (?, ?)", known.User, whatsapptest.Phone(f.User(0)).User); err != nil {
		t.Fatal(err)
	}
	lookalike := types.NewJID(whatsapptest.Phone(f.User(0)).User, types.HiddenUserServer)
	for _, sender := range []types.JID{known, lookalike} {
		event := f.Event(act{From: f.User(0), In: f.Group(0), Text: "/whoami"})
		event.Info.Sender, event.Info.SenderAlt = sender, types.EmptyJID
		event.Info.Sender.Device = 3
		f.Push(event)
	}
	f.Push(&events.Disconnected{})
	var got []users
	_ = a.(chat.Listener).Listen(t.Context(), func(_ context.Context, e chat.Event) (chat.Reply, error) {
		got = append(got, append(users{e.From.ID}, e.From.Aliases...))
		return chat.Reply{}, nil
	}, func() {})
	want := []users{{f.User(0), approval.UserID(known.String())}, {approval.UserID(lookalike.String())}}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("senders = %q, want %q", got, want)
	}
}

func TestApproverNamedByLIDKeepsThatAddress(t *testing.T) {
	t.Parallel()
	f := whatsapptest.New(t)
	dm := chat.Address{User: approval.UserID(whatsapptest.LID(f.User(0)).String())}
	r := adaptertest.NewRig(t, f.Platform(), f, f.Config(dm.User))
	r.Listen()
	ref, shown := r.Send(dm, adaptertest.Card("make"))
	f.React(f.User(0), shown, "👍")
	if got := r.Next(); got.In != dm || !slices.Equal(got.From.Aliases, users{f.User(0)}) || got.Input != (chat.Reaction{On: ref, Emoji: "👍"}) {
		t.Errorf("got %+v", got)
	}
}

func TestReactionCountsOnlyOnTheBotsOwnMessage(t *testing.T) {
	f, r, dm := start(t)
	ref, card := r.Send(f.Group(0), adaptertest.Card("make"))
	reaction := act{From: dm.User, In: card.To, On: card, Emoji: "👍"}

	sealed := f.Event(reaction)
	sealed.Message = &waE2E.Message{EncReactionMessage: &waE2E.EncReactionMessage{
		TargetMessageKey: sealed.Message.GetReactionMessage().GetKey(), EncPayload: []byte("👎"),
	}}
	f.Push(sealed)
	if got := r.Next(); got.Input != (chat.Reaction{On: ref, Emoji: "👎"}) {
		t.Errorf("an encrypted reaction came as %+v", got)
	}

	onAnothers, onTheirOwn := f.Event(reaction), f.Event(reaction)
	onAnothers.Message.ReactionMessage.Key.Participant = new(whatsapptest.LID(f.User(1)).String())
	onTheirOwn.Message.ReactionMessage.Key.FromMe = new(true)
	f.Push(onAnothers)
	f.Push(onTheirOwn)
	r.CheckQuiet()
}

func TestOwnerWhoLinkedTheirOwnNumber(t *testing.T) {
	f, r, dm := start(t)
	notes := chat.Address{User: whatsapptest.Account}
	for _, to := range []chat.Address{notes, f.Group(0)} {
		ref, shown := r.Send(to, adaptertest.Card("make"))
		f.React(whatsapptest.Account, shown, "👍")
		f.Type(whatsapptest.Account, to, "/pending")
		for _, want := range []chat.Input{chat.Reaction{On: ref, Emoji: "👍"}, chat.Text{Body: "/pending"}} {
			if got := r.Next(); got.From.ID != whatsapptest.Account || got.In != to || got.Input != want {
				t.Errorf("got %+v, want %+v in %+v", got, want, to)
			}
		}
	}

	const command = "/approve k allow-once"
	_, own := r.Send(notes, adaptertest.Plain(command))
	echo := f.Event(act{From: whatsapptest.Account, In: notes, Text: command})
	echo.Info.ID = own.ID
	f.Push(echo)
	f.Do(act{From: whatsapptest.Account, In: notes, Text: command, Bot: true})
	f.Do(act{From: whatsapptest.Account, In: dm, Text: command})
	r.CheckQuiet()
}

func TestSelfChatCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	f := whatsapptest.New(t)
	r := adaptertest.NewRig(t, f.Platform(), f, "{selfChatMode: false}")
	r.Listen()
	f.Type(whatsapptest.Account, chat.Address{}, "/pending")
	r.CheckQuiet()
}

func TestRepeatedSendIsOneMessage(t *testing.T) {
	f, r, dm := start(t)
	card := adaptertest.Card("make")
	ref, _ := r.Send(dm, card)
	if again, err := r.Adapter.Send(t.Context(), dm, card); again != ref || err != nil || len(f.Messages()) != 1 {
		t.Errorf("a repeat gave %q, %v and %d messages", again, err, len(f.Messages()))
	}
	r.Stop()
	_, err := r.Adapter.Send(t.Context(), dm, card)
	if permanent, _ := chat.Classify(err); err == nil || permanent {
		t.Errorf("Send with no connection: %v, permanent %t", err, permanent)
	}
}

func TestFinalDisconnectsNameTheirCause(t *testing.T) {
	f, r, _ := start(t)
	for want, event := range map[string]any{
		"bot link whatsapp":   &events.LoggedOut{},
		"another process":     &events.StreamReplaced{},
		"upgrade approvalbot": &events.ClientOutdated{},
		"temporarily banned":  &events.TemporaryBan{Code: events.TempBanSentToTooManyPeople},
	} {
		f.Push(event)
		adaptertest.CheckPermanent(t, r.Dropped(), want)
	}
}

func TestARestartThatWhatsAppAsksForIsLeftToCore(t *testing.T) {
	f, r, _ := start(t)
	f.Push(&events.ManualLoginReconnect{})
	if permanent, _ := chat.Classify(r.Dropped()); permanent {
		t.Error("the account is taken for refused")
	}
}

func TestANumberIsPersonalIfTheConfigNamesItOrSaysSo(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]bool{
		`{allowFrom: ["+15550100001"]}`:                                            false,
		`{allowFrom: ["+15550100001"], selfChatMode: true}`:                        true,
		`{allowFrom: ["+15550100000"]}`:                                            true,
		`{allowFrom: ["` + whatsapptest.LID(whatsapptest.Account).String() + `"]}`: true,
	} {
		f := whatsapptest.New(t)
		r := adaptertest.NewRig(t, whatsapp.Platform, f, config)
		r.Listen()
		f.Type(f.User(1), f.Group(0), "@15550100000 help")
		isCommand, personal := r.Next().Input == chat.Text{Body: "/help"}, r.Adapter.Traits().Personal
		if personal != want || isCommand == want {
			t.Errorf("%s: personal %t, and a mention is a command: %t", config, personal, isCommand)
		}
	}
}

func TestAQuoteOfSomebodyElsesMessageIsNoReplyToACard(t *testing.T) {
	f, r, _ := start(t)
	_, card := r.Send(f.Group(0), adaptertest.Card("make"))
	event := f.Event(adaptertest.Act{ID: "1", From: f.User(0), In: card.To, On: card, Text: "2"})
	event.Message.ExtendedTextMessage.ContextInfo.Participant = new(whatsapptest.LID(f.User(1)).String())
	f.Push(event)
	if got := r.Next(); got.Input != (chat.Text{Body: "2"}) {
		t.Errorf("got %+v", got)
	}
}

func TestSomebodyWhoHasNeverWrittenIsToldToWriteFirst(t *testing.T) {
	f, r, dm := start(t)
	f.SetStranger(dm.User, true)
	_, err := r.Adapter.Send(t.Context(), dm, adaptertest.Card("make"))
	adaptertest.CheckPermanent(t, err, "463", "send its number a message")
	f.Type(dm.User, dm, "hello")
	r.Send(dm, adaptertest.Card("make"))
}
