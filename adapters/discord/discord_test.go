package discord_test

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/discord"
	"approvalbot/adapters/discord/discordtest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

type users = []approval.UserID

func TestContract(t *testing.T) { adaptertest.Run(t, discord.Platform, discordtest.New) }

func BenchmarkDiscord(b *testing.B) { adaptertest.Benchmark(b, discord.Platform, discordtest.New) }

func start(t *testing.T) (*discordtest.Fake, *adaptertest.Rig) {
	t.Parallel()
	fake := discordtest.New(t)
	return fake, adaptertest.Start(t, discord.Platform, fake)
}

func TestApproversElseOwnersAnswerBothKinds(t *testing.T) {
	for keys, want := range map[string]chat.Client{
		``:                                      {Approvers: users{"9"}, Native: chat.ToDMs},
		`allowFrom: ["5"], defaultTo: "user:6"`: {Approvers: users{"9"}, Native: chat.ToDMs},
		`execApprovals: {approvers: [123456789012345679, "user:2", "<@!3>"], target: "channel"}`: {Approvers: users{"123456789012345679", "2", "3"}, Native: chat.ToOrigin},
		`execApprovals: {approvers: ["1"], enabled: false}`:                                      {Approvers: users{"1"}},
	} {
		adapter := adaptertest.MustLoad(t, discord.Platform, `{token: "t", `+keys+`}`, "9")
		if got := adapter.Access(); !reflect.DeepEqual(got.Exec, want) || !reflect.DeepEqual(got.Plugin, want) {
			t.Errorf("%s: %+v, want %+v", keys, got, want)
		}
		if adapter.Traits().Typed != chat.ApproversOnly {
			t.Error("others than approvers may type /approve")
		}
	}
}

func TestBadConfigShowsTheRightForm(t *testing.T) {
	adaptertest.CheckRefused(t, discord.Platform, map[string]string{
		`{}`:                                  "developer portal",
		`{token: "t", applicationId: "../x"}`: "applicationId",
		`{token: "t", apiRoot: "https://discord.com/api"}`:       "no path",
		`{token: "t", execApprovals: {approvers: ["ada#1234"]}}`: "123456789012345678",
	})
}

func TestAddresses(t *testing.T) {
	adaptertest.CheckAddresses(t, discord.Platform, map[[2]string]chat.Address{
		{"user:12"}:            {User: "12"},
		{"<@12>"}:              {User: "12"},
		{"12"}:                 {Room: "12"},
		{"discord:channel:12"}: {Room: "12"},
		{"channel:12", "34"}:   {Room: "34"},
		{"user:12", "34"}:      {},
		{"channel:12", "../1"}: {},
		{"#general"}:           {},
	})
}

func TestARefusedDirectMessageNamesTheCause(t *testing.T) {
	fake, rig := start(t)
	dm := chat.Address{User: fake.User(0)}
	fake.Fail(adaptertest.Fault{Kind: adaptertest.Refused, To: dm})
	adaptertest.CheckPermanent(t, rig.Adapter.(chat.Prober).Probe(t.Context(), dm), "50007", "direct messages", "privacy settings")
}

func TestLoginNamesAnInteractionsEndpoint(t *testing.T) {
	fake, rig := start(t)
	fake.HasEndpoint.Store(true)
	_, err := rig.Adapter.Login(t.Context())
	adaptertest.CheckPermanent(t, err, "Interactions Endpoint URL")
}

func TestARetriedSendMakesOneCardAndOpensOneChat(t *testing.T) {
	fake, rig := start(t)
	dm, card := chat.Address{User: fake.User(0)}, adaptertest.Card("ls")
	first, _ := rig.Send(dm, card)
	if again, err := rig.Adapter.Send(t.Context(), dm, card); again != first || err != nil || fake.Opens.Load() != 1 {
		t.Errorf("%q came again as %q, %v, after %d opens", first, again, err, fake.Opens.Load())
	}
}

func TestAPressedCardIsClosedWithoutTheInteractionsToken(t *testing.T) {
	fake, rig := start(t)
	_, card := rig.Send(fake.Group(0), adaptertest.Card("ls"))
	fake.Press(fake.User(0), card, "Deny").AwaitAnswer(t)
	pressed := rig.Next().Input.(chat.Press).On
	rig.Restart()
	if err := rig.Adapter.(chat.Editor).Edit(t.Context(), pressed, adaptertest.Plain("Denied")); err != nil {
		t.Fatal(err)
	}
	card, _ = fake.Message(card.ID)
	if card.Text != "Denied" || len(card.Buttons) > 0 {
		t.Errorf("the card is %+v", card)
	}
}

func TestCleanupDeletesOnlyClosedDirectCards(t *testing.T) {
	fake := discordtest.New(t)
	config := strings.Replace(fake.Config(), "approvers:", "cleanupAfterResolve: true, approvers:", 1)
	rig := adaptertest.NewRig(t, discord.Platform, fake, config)
	for _, place := range []chat.Address{{User: fake.User(0)}, fake.Group(0)} {
		ref, card := rig.Send(place, adaptertest.Card("ls"))
		for _, m := range []chat.Message{adaptertest.Card("ls -l"), adaptertest.Plain("Denied"), adaptertest.Plain("Denied")} {
			err := rig.Adapter.(chat.Editor).Edit(t.Context(), ref, m)
			card, _ = fake.Message(card.ID)
			if err != nil || card.Deleted != (place.Direct() && m.Actions == nil) {
				t.Errorf("in %+v after %q: deleted %t, %v", place, m.Text(), card.Deleted, err)
			}
		}
		// A prompt with no buttons is edited while it is still open, to count the votes.
		ref, plain := rig.Send(place, adaptertest.Plain("/approve k7m2 deny"))
		err := rig.Adapter.(chat.Editor).Edit(t.Context(), ref, adaptertest.Plain("1 of 2"))
		plain, _ = fake.Message(plain.ID)
		if err != nil || plain.Text != "1 of 2" {
			t.Errorf("in %+v the plain prompt is %+v, %v", place, plain, err)
		}
	}
}

func TestEveryCommandIsRegisteredAndArrivesAsText(t *testing.T) {
	fake, rig := start(t)
	ctx, cancel := context.WithTimeout(t.Context(), adaptertest.Patience)
	defer cancel()
	typed := []string{"/approve a1 deny use staging", "/freeze a bad deploy"}
	for i, command := range chat.Commands() {
		if name, _ := fake.Commands.At(ctx, i); name != command.Name {
			t.Fatalf("registered %q, want %q", name, command.Name)
		}
		typed = append(typed, "/"+command.Name)
	}
	for _, text := range typed {
		fake.Type(fake.User(0), fake.Group(0), text)
		if event := rig.Next(); event.Input != (chat.Text{Body: text}) || !event.Inline {
			t.Errorf("%q arrived as %+v", text, event)
		}
	}
}

func TestAMentionMakesACommand(t *testing.T) {
	fake, rig := start(t)
	fake.Type(fake.User(0), fake.Group(0), "chatter that the bot cannot read")
	fake.Type(fake.User(0), fake.Group(0), "<@"+discordtest.BotID+"> approve a1 deny")
	if event := rig.Next(); event.Input != (chat.Text{Body: "/approve a1 deny"}) || event.Inline {
		t.Errorf("got %+v", event)
	}
}

func TestASlowDecisionIsAcknowledgedFirst(t *testing.T) {
	fake, rig := start(t)
	rig.SetSink(func(ctx context.Context, _ chat.Event) (chat.Reply, error) {
		fake.Deferred.At(ctx, 0)
		return chat.Reply{Message: adaptertest.Plain("At last")}, nil
	})
	_, card := rig.Send(fake.Group(0), adaptertest.Card("ls"))
	if got := fake.Press(fake.User(0), card, "Deny").AwaitAnswer(t); got != "At last" {
		t.Errorf("answer = %q", got)
	}
}

func TestAPressIsAnsweredWhateverTheSinkSays(t *testing.T) {
	fake, rig := start(t)
	_, card := rig.Send(fake.Group(0), adaptertest.Card("ls"))
	for err, want := range map[error]string{nil: "", os.ErrClosed: "That could not be saved. Please try again."} {
		rig.SetSink(func(context.Context, chat.Event) (chat.Reply, error) { return chat.Reply{}, err })
		if got := fake.Press(fake.User(0), card, "Deny").AwaitAnswer(t); got != want {
			t.Errorf("after %v the answer is %q", err, got)
		}
	}
}

func TestAPressDuringAnOutageArrivesOnTheResumedSession(t *testing.T) {
	fake, rig := start(t)
	_, card := rig.Send(fake.Group(0), adaptertest.Card("ls"))
	rig.Stop()
	fake.Press(fake.User(0), card, "Deny")
	rig.Restart()
	rig.Next()
	fake.Raw(`{"op":7}`)
	fake.Press(fake.User(0), card, "Allow once")
	if got := rig.Next().Input.(chat.Press).Token; string(got) != card.Buttons[0].Value || fake.Identifies.Load() != 1 {
		t.Errorf("got %q after %d sessions", got, fake.Identifies.Load())
	}
}

func TestAnInvalidSessionIsReplacedNoSoonerThanDiscordAllows(t *testing.T) {
	fake, rig := start(t)
	fake.Raw(`{"op":9,"d":false}`)
	if err := rig.Dropped(); !strings.Contains(fmt.Sprint(err), "session") {
		t.Errorf("Listen = %v", err)
	}
	rig.Restart()
	if fake.Identifies.Load() != 2 || fake.Hasty.Load() != 0 {
		t.Errorf("%d sessions began, and %d were refused as too soon", fake.Identifies.Load(), fake.Hasty.Load())
	}
}

func TestASilentConnectionIsDropped(t *testing.T) {
	t.Parallel()
	fake := discordtest.New(t)
	fake.HeartbeatMillis.Store(10)
	fake.Deaf.Store(true)
	listener := adaptertest.NewRig(t, discord.Platform, fake, fake.Config()).Adapter.(chat.Listener)
	if err := listener.Listen(t.Context(), nil, func() {}); !strings.Contains(fmt.Sprint(err), "heartbeats") {
		t.Errorf("Listen = %v", err)
	}
}

func TestWithFewPermissionsAReplyArrivesUnquotedAndNoThreadOpens(t *testing.T) {
	fake, rig := start(t)
	fake.Restricted.Store(true)
	reply := adaptertest.Plain("Denied")
	reply.ReplyTo, _ = rig.Send(fake.Group(0), adaptertest.Card("ls"))
	if _, shown := rig.Send(fake.Group(0), reply); shown.ReplyTo != "" {
		t.Errorf("the reply quotes %q", shown.ReplyTo)
	}
	_, err := rig.Adapter.(chat.Threader).Thread(t.Context(), fake.Group(0), reply.ReplyTo, "title")
	adaptertest.CheckPermanent(t, err, "50013")
}
