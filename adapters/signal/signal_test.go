package signal_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/signal"
	"approvalbot/adapters/signal/signaltest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

type (
	object = adaptertest.Object
	users  = []approval.UserID
)

func TestContract(t *testing.T) { adaptertest.Run(t, signal.Platform, signaltest.New) }

func BenchmarkSignal(b *testing.B) { adaptertest.Benchmark(b, signal.Platform, signaltest.New) }

func start(t *testing.T) (*signaltest.Fake, *adaptertest.Rig, chat.Address) {
	t.Parallel()
	f := signaltest.New(t)
	return f, adaptertest.Start(t, signal.Platform, f), chat.Address{User: f.User(0)}
}

const base = `account: "+15550100000", transport: {url: "http://signal.invalid"}, `

func TestWhoMayApprove(t *testing.T) {
	const first, second, owner approval.UserID = "+15550100001", "+15550100002", "+15550100009"
	for keys, want := range map[string]struct{ approvers, commanders users }{
		`allowFrom: ["+1 (555) 010-0001", "*"]`:                        {users{first}, users{first}},
		`defaultTo: "signal:+15550100002"`:                             {users{second}, nil},
		`allowFrom: ["+15550100001"], defaultTo: "+15550100002"`:       {users{first, second}, users{first}},
		`allowFrom: ["+15550100001"], defaultTo: "+15550100001"`:       {users{first}, users{first}},
		`allowFrom: ["*"], defaultTo: "signal:group:AAAAAAAAAAAAAA=="`: {},
		``: {},
	} {
		got := adaptertest.MustLoad(t, signal.Platform, "{"+base+keys+"}", owner).Access()
		for _, kind := range approval.Kinds {
			if c := got.For(kind); !slices.Equal(c.Approvers, want.approvers) || c.Native != "" || !slices.Equal(got.AllowFrom, want.commanders) {
				t.Errorf("%s: got %+v, want %+v", keys, got, want)
			}
		}
	}
}

func TestBadConfigNamesTheWayOut(t *testing.T) {
	const account, daemon = `{account: "+15550100000", `, "signal-cli daemon --http"
	adaptertest.CheckRefused(t, signal.Platform, map[string]string{
		`{account: "5550100000"}`: "country code",
		account + `}`:             daemon,
		account + `transport: {kind: "managed-native"}}`:  daemon,
		account + `transport: {socketPath: "/run/s"}}`:    daemon,
		account + `transport: {cliPath: "signal-cli"}}`:   daemon,
		account + `transport: {url: "signal.invalid:1"}}`: "a scheme and a host",
		"{" + base + `allowFrom: ["ada.42"]}`:             "uuid:<id>",
		"{" + base + `defaultTo: "group:Ops team"}`:       "/whoami",
		"{" + base + `accountUuid: "me"}`:                 "not a UUID",
		"{" + base + `execApprovals: {}}`:                 "execApprovals",
	})
}

func TestAddresses(t *testing.T) {
	const uuid = "uuid:0a1b2c3d-0000-4000-8000-00000000000f"
	adaptertest.CheckAddresses(t, signal.Platform, map[[2]string]chat.Address{
		{"signal:+1 555 010 0001"}:               {User: "+15550100001"},
		{"signal:" + uuid}:                       {User: uuid},
		{"0A1B2C3D-0000-4000-8000-00000000000F"}: {User: uuid},
		{"signal:group:+/8wMDAw"}:                {Room: "group:+/8wMDAw"},
		{"group:"}:                               {},
		{"+15550100001", "7"}:                    {},
	})
}

func TestWrongAccountIsNamed(t *testing.T) {
	f := signaltest.New(t)
	r := adaptertest.NewRig(t, signal.Platform, f, strings.Replace(f.Config(), string(signaltest.Account), "+15550109999", 1))
	_, err := r.Adapter.Login(t.Context())
	adaptertest.CheckPermanent(t, err, "a number that the daemon serves")
}

func TestPersonGoesByTheIDThatTheConfigUses(t *testing.T) {
	number := new(signaltest.Fake).User(0)
	uuid := signaltest.UUID(number)
	for name, c := range map[string]struct {
		named, other, sentTo approval.UserID
		prepare              func(*signaltest.Fake, approval.UserID)
	}{
		"by number":                   {number, uuid, number, nil},
		"by UUID":                     {uuid, number, uuid, nil},
		"by number, prompted by UUID": {number, uuid, uuid, nil},
		"by UUID, prompted by number": {uuid, number, number, nil},
		"a hidden number":             {number, uuid, number, (*signaltest.Fake).HideNumber},
		"a first contact":             {number, uuid, number, (*signaltest.Fake).Forget},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := signaltest.New(t)
			if c.prepare != nil {
				c.prepare(f, number)
			}
			r := adaptertest.NewRig(t, signal.Platform, f, f.Config(c.named))
			ref, shown := r.Send(chat.Address{User: c.sentTo}, adaptertest.Card("make"))
			r.Restart()
			f.React(number, shown, "👍")
			got := r.Next()
			if got.From.ID != c.named || !slices.Equal(got.From.Aliases, users{c.other}) ||
				got.In != (chat.Address{User: c.named}) || got.Input != (chat.Reaction{On: ref, Emoji: "👍"}) {
				t.Errorf("got %+v for %q", got, ref)
			}
		})
	}
}

func TestReactionIsBoundToItsChatAndAuthor(t *testing.T) {
	f, r, dm := start(t)
	f.Forget(dm.User)
	ref, shown := r.Send(dm, adaptertest.Card("make"))
	f.React(f.User(1), shown, "👍")
	f.Do(adaptertest.Act{From: dm.User, In: f.Group(0), On: shown, Emoji: "👍"})
	for range 2 {
		if got := r.Next(); got.Input.(chat.Reaction).On == ref {
			t.Errorf("a reaction in %+v counts for the card in %+v", got.In, dm)
		}
	}
	f.Push(object{"sourceNumber": dm.User, "dataMessage": object{"timestamp": 1, "reaction": object{
		"emoji": "👍", "targetAuthorNumber": f.User(1), "targetSentTimestamp": 1_800_000_000_001,
	}}})
	r.CheckQuiet()
}

func TestReactionToAnEditedCardNamesTheOriginal(t *testing.T) {
	f, r, dm := start(t)
	for _, to := range []chat.Address{dm, f.Group(0)} {
		ref, shown := r.Send(to, adaptertest.Card("make"))
		if err := r.Adapter.(chat.Editor).Edit(t.Context(), ref, adaptertest.Card("make, with one vote")); err != nil {
			t.Fatal(err)
		}
		f.React(dm.User, shown, "👍")
		if got := r.Next(); got.Input != (chat.Reaction{On: ref, Emoji: "👍"}) {
			t.Errorf("got %+v, want a reaction to %q", got, ref)
		}
	}
}

func TestOwnerWhoSharesTheAccount(t *testing.T) {
	f, r, dm := start(t)
	notes := chat.Address{User: signaltest.Account}
	for _, to := range []chat.Address{notes, f.Group(0)} {
		ref, shown := r.Send(to, adaptertest.Card("make"))
		if signaltest.Read(shown).NotifySelf != to.Direct() {
			t.Errorf("to %+v: %s", to, shown.Raw)
		}
		f.React(signaltest.Account, shown, "👎")
		f.Type(signaltest.Account, to, "/pending")
		for _, want := range []chat.Input{chat.Reaction{On: ref, Emoji: "👎"}, chat.Text{Body: "/pending"}} {
			if got := r.Next(); got.From.ID != signaltest.Account || got.In != to || got.Input != want {
				t.Errorf("got %+v, want %+v in %+v", got, want, to)
			}
		}
	}
	f.Do(adaptertest.Act{From: signaltest.Account, In: dm, Text: "/approve k allow-once"})
	f.Push(object{"sourceNumber": dm.User, "syncMessage": object{"sentMessage": object{
		"timestamp": 1, "message": "/approve k allow-once", "destinationNumber": signaltest.Account,
	}}})
	r.CheckQuiet()
}

func TestCodeIsMonospaced(t *testing.T) {
	_, r, dm := start(t)
	card := adaptertest.Card("echo 😀 ok")
	card.Blocks[0].Text = "🔐 naïve"
	_, shown := r.Send(dm, card)
	if got := signaltest.Read(shown).Monospaced; !slices.Equal(got, []string{"echo 😀 ok"}) {
		t.Errorf("monospaced: %q", got)
	}
}

func TestOnlyAMentionOfTheBotMakesACommand(t *testing.T) {
	f, r, dm := start(t)
	for mentioned, want := range map[approval.UserID]string{signaltest.Account: "/pending", f.User(1): "\ufffc pending"} {
		f.Push(object{"sourceNumber": dm.User, "dataMessage": object{
			"timestamp": 1, "message": "\ufffc pending", "mentions": []object{{"number": mentioned, "start": 0, "length": 1}},
		}})
		if got := r.Next(); got.Input != (chat.Text{Body: want}) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestEventIsHeldUntilItIsStored(t *testing.T) {
	f, r, dm := start(t)
	var calls atomic.Int32
	r.SetSink(func(context.Context, chat.Event) (chat.Reply, error) {
		if calls.Add(1) == 1 {
			return chat.Reply{}, errors.New("the disk is full")
		}
		return chat.Reply{}, nil
	})
	f.Type(dm.User, dm, "first")
	f.Type(dm.User, dm, "second")
	for _, want := range []string{"first", "first", "second"} {
		if got := r.Next(); got.Input != (chat.Text{Body: want}) {
			t.Fatalf("got %+v, want %q", got, want)
		}
	}
}

func TestACardTooOldToEditIsLeftToAClosingReply(t *testing.T) {
	f := signaltest.New(t)
	r := adaptertest.Start(t, signal.Platform, f)
	f.Backdate(25 * time.Hour)
	ref, _ := r.Send(f.Group(0), adaptertest.Card("make"))
	adaptertest.CheckPermanent(t, r.Adapter.(chat.Editor).Edit(t.Context(), ref, adaptertest.Plain("Denied")), "24 hours")
}

func TestANumberIsPersonalIfTheConfigNamesItOrAPhoneSharesIt(t *testing.T) {
	t.Parallel()
	const mention = "@15550100000 help"
	for _, c := range []struct{ named, hasPhone bool }{{}, {named: true}, {hasPhone: true}} {
		f := signaltest.New(t)
		f.HasPhone.Store(c.hasPhone)
		config := f.Config(f.User(0))
		if c.named {
			config = f.Config(signaltest.Account)
		}
		r := adaptertest.NewRig(t, signal.Platform, f, config)
		r.Listen()
		f.Type(f.User(1), f.Group(0), mention)
		isCommand, personal := r.Next().Input == chat.Text{Body: "/help"}, r.Adapter.Traits().Personal
		if personal != (c.named || c.hasPhone) || isCommand == personal {
			t.Errorf("%+v: personal %t, and a mention is a command: %t", c, personal, isCommand)
		}
	}
}

func TestEveryAdvisedDaemonKeepsPrivateMessagesPrivate(t *testing.T) {
	advice := map[string]string{"bot init": strings.Join(signal.Platform.Onboarding.Steps, "\n")}
	for _, name := range []string{"docs/channels/signal.md", "docker-compose.yml"} {
		text, err := os.ReadFile("../../" + name)
		if err != nil {
			t.Fatal(err)
		}
		advice[name] = string(text)
	}
	for name, text := range advice {
		_, command, _ := strings.Cut(text, "--receive-mode")
		command, _, _ = strings.Cut(command, "\n")
		for _, flag := range []string{"--no-receive-stdout", "--ignore-attachments", "--ignore-stories"} {
			if !strings.Contains(command, flag) {
				t.Errorf("the command in %s lacks %s", name, flag)
			}
		}
	}
}

func TestAReplyToAClosedCardNamesTheOriginal(t *testing.T) {
	f, r, dm := start(t)
	ref, shown := r.Send(dm, adaptertest.Card("make"))
	if err := r.Adapter.(chat.Editor).Edit(t.Context(), ref, adaptertest.Plain("Denied")); err != nil {
		t.Fatal(err)
	}
	f.Reply(dm.User, shown, "too late")
	if got := r.Next(); got.Input != (chat.Text{Body: "too late", ReplyTo: ref}) {
		t.Errorf("got %+v, want a reply to %q", got, ref)
	}
}

func TestACardInNoteToSelfIsLeftToAClosingReply(t *testing.T) {
	f, r, _ := start(t)
	ref, _ := r.Send(chat.Address{User: signaltest.Account}, adaptertest.Card("make"))
	r.Restart()
	adaptertest.CheckPermanent(t, r.Adapter.(chat.Editor).Edit(t.Context(), ref, adaptertest.Plain("Denied")), "Note to Self")
	if f.Attempts() != 1 {
		t.Error("the edit was sent")
	}
}

func TestTheUUIDOfANumberIsNotKeptAsThatOfItsAccount(t *testing.T) {
	f, r, dm := start(t)
	f.Forget(dm.User)
	for _, user := range []approval.UserID{f.User(1), dm.User} {
		f.HideNumber(user)
		f.Type(user, chat.Address{}, "/pending")
		// The stranger's message causes a look-up while the daemon knows only the approver's number.
		if got := r.Next().From.ID; (got == user) != (user == dm.User) {
			t.Errorf("%s goes by %s", user, got)
		}
	}
}
