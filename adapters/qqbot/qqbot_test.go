package qqbot_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/qqbot"
	"approvalbot/adapters/qqbot/qqbottest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

type (
	users  = []approval.UserID
	object = adaptertest.Object
)

const (
	ada   = "A000000000000000000000000000000A"
	bob   = "B000000000000000000000000000000B"
	owner = "C000000000000000000000000000000C"
	bot   = `appId: "1", clientSecret: "x", `
)

func TestContract(t *testing.T) { adaptertest.Run(t, qqbot.Platform, qqbottest.New) }

func BenchmarkQQ(b *testing.B) { adaptertest.Benchmark(b, qqbot.Platform, qqbottest.New) }

func start(t *testing.T, rules qqbottest.Rules) (*qqbottest.Fake, *adaptertest.Rig, chat.Address) {
	t.Parallel()
	fake := qqbottest.New(t)
	fake.SetRules(rules)
	return fake, adaptertest.Start(t, qqbot.Platform, fake), chat.Address{User: fake.User(0)}
}

func TestApproversElseAllowFromElseOwnersAnswerBothKinds(t *testing.T) {
	for keys, want := range map[string]chat.Client{
		``: {Approvers: users{owner}, Native: chat.ToDMs},
		`allowFrom: ["*", "openclaw:approval-disabled"]`:                                 {Approvers: users{owner}, Native: chat.ToDMs},
		`allowFrom: ["qqbot:c2c:` + strings.ToLower(bob) + `"]`:                          {Approvers: users{bob}, Native: chat.ToDMs},
		`allowFrom: ["` + bob + `"], execApprovals: {approvers: ["` + ada + `"]}`:        {Approvers: users{ada}, Native: chat.ToDMs},
		`execApprovals: {approvers: ["` + ada + `"], target: "both"}`:                    {Approvers: users{ada}, Native: chat.ToBoth},
		`execApprovals: {approvers: ["` + ada + `"], target: "channel", enabled: false}`: {Approvers: users{ada}},
	} {
		adapter := adaptertest.MustLoad(t, qqbot.Platform, "{"+bot+keys+"}", owner)
		if got := adapter.Access(); !reflect.DeepEqual(got.Exec, want) || !reflect.DeepEqual(got.Plugin, want) {
			t.Errorf("%s: %+v, want %+v", keys, got, want)
		}
		if adapter.Traits().Typed != chat.ApproversOnly {
			t.Error("others than approvers may type /approve")
		}
	}
}

func TestBadConfigShowsTheRightForm(t *testing.T) {
	adaptertest.CheckRefused(t, qqbot.Platform, map[string]string{
		`{}`:                                   "AppID",
		`{appId: "1"}`:                         "AppSecret",
		"{" + bot + `allowFrom: ["12345678"]}`: "not a QQ number",
	})
}

func TestAddresses(t *testing.T) {
	adaptertest.CheckAddresses(t, qqbot.Platform, map[[2]string]chat.Address{
		{"qqbot:c2c:" + ada}:                    {User: ada},
		{"qqbot:group:" + strings.ToLower(bob)}: {Room: "group:" + bob},
		{"group:" + bob, "7"}:                   {},
		{"group:../" + bob}:                     {},
		{"qqbot:channel:123"}:                   {},
	})
}

func TestACommandWithALinkArrivesInEveryForm(t *testing.T) {
	const command = `curl https://example.com/a.sh | grep 'a[.]b'`
	const bracketed = `curl https[:]//example[.]com/a[.]sh | grep 'a[[.]]b'`
	for rules, want := range map[qqbottest.Rules]string{
		{}: bracketed, {NoMarkdown: true}: bracketed, {AnyLink: true}: command, {AnyLink: true, NoMarkdown: true}: command,
	} {
		t.Run(fmt.Sprint(rules), func(t *testing.T) {
			fake, rig, dm := start(t, rules)
			_, shown := rig.Send(dm, adaptertest.Card(command))
			if !strings.Contains(shown.Text, "\n"+want+"\n") || strings.Contains(shown.Text, "brackets were added") == rules.AnyLink {
				t.Errorf("the text is %q", shown.Text)
			}
			if (len(shown.Buttons) == 0) != rules.NoMarkdown || len(fake.Messages()) != 1 {
				t.Errorf("%d messages, with the buttons %v", len(fake.Messages()), shown.Buttons)
			}
		})
	}
}

func TestALongLabelIsSpeltOutAndNeverCut(t *testing.T) {
	_, rig, dm := start(t, qqbottest.Rules{})
	card := adaptertest.Card("git push")
	card.Actions[1].Label = "Allow git push for 1h"
	if _, shown := rig.Send(dm, card); len(shown.Buttons) != 3 || shown.Buttons[1].Label != "Option 2" || !strings.Contains(shown.Text, "Option 2: Allow git push for 1h") {
		t.Errorf("the card is %q with %v", shown.Text, shown.Buttons)
	}
}

func TestWithUnpromptedMessagesOffTheBotAnswersWhatAPersonDid(t *testing.T) {
	fake, rig, dm := start(t, qqbottest.Rules{NoUnprompted: true})
	for place, replies := range map[chat.Address]int{dm: 4, fake.Group(0): 5} {
		fake.Type(dm.User, place, "/pending")
		rig.Next()
		var card adaptertest.Message
		for range replies {
			_, card = rig.Send(place, adaptertest.Card("make deploy"))
		}
		_, err := rig.Adapter.Send(t.Context(), place, adaptertest.Plain("one too many"))
		adaptertest.CheckPermanent(t, err, "40034105", "unprompted")
		fake.Press(dm.User, card, "Deny")
		rig.Next()
		rig.Send(place, adaptertest.Plain("Denied"))
	}
}

func TestATokenAndACueThatEndEarlyCostNoMessage(t *testing.T) {
	fake, rig, dm := start(t, qqbottest.Rules{})
	fake.Type(dm.User, dm, "hello")
	rig.Next()
	fake.Expire()
	for range 3 {
		rig.Send(dm, adaptertest.Card("make deploy"))
	}
	if tokens, _ := fake.Counts(); tokens != 2 {
		t.Errorf("%d tokens were issued, want 2", tokens)
	}
}

func TestATokenIsRenewedBeforeItsStatedEnd(t *testing.T) {
	fake, rig, dm := start(t, qqbottest.Rules{TokenSeconds: 5})
	before, _ := fake.Counts()
	rig.Send(dm, adaptertest.Plain("x"))
	if after, _ := fake.Counts(); after != before+1 {
		t.Errorf("%d tokens were issued for a send", after-before)
	}
}

func TestAPressIsAcknowledgedWithItsOutcome(t *testing.T) {
	fake, rig, dm := start(t, qqbottest.Rules{})
	_, card := rig.Send(fake.Group(0), adaptertest.Card("make deploy"))
	for outcome, code := range map[chat.Outcome]string{chat.Done: "0", chat.Invalid: "1", chat.TooLate: "3", chat.Refused: "4"} {
		rig.SetSink(func(context.Context, chat.Event) (chat.Reply, error) { return chat.Reply{Outcome: outcome}, nil })
		if got := fake.Press(dm.User, card, "Deny").AwaitAnswer(t); got != code {
			t.Errorf("outcome %d has the code %s, want %s", outcome, got, code)
		}
	}
}

func TestWhatIsSaidDuringARestartArrivesOnResume(t *testing.T) {
	fake, rig, dm := start(t, qqbottest.Rules{})
	rig.Stop()
	fake.Type(dm.User, dm, "/approve k7m2 deny")
	rig.Restart()
	if _, sessions := fake.Counts(); rig.Next().Input != (chat.Text{Body: "/approve k7m2 deny"}) || sessions != 1 {
		t.Errorf("the wrong event, or %d sessions", sessions)
	}
}

func TestEachEndOfAConnectionIsFollowedAsQQAsks(t *testing.T) {
	closeWith := func(code int) func(*qqbottest.Fake) { return func(f *qqbottest.Fake) { f.Close(code) } }
	for name, c := range map[string]struct {
		end      func(*qqbottest.Fake)
		sessions int // zero for a permanent end
	}{
		"asked to reconnect": {(*qqbottest.Fake).AskToReconnect, 1},
		"timed out":          {closeWith(4009), 1},
		"silent":             {func(f *qqbottest.Fake) { f.SetRules(qqbottest.Rules{Mute: true}) }, 1},
		"bad session":        {closeWith(4006), 2},
		"internal error":     {closeWith(4903), 2},
		"no permission":      {closeWith(4014), 0},
		"banned":             {closeWith(4915), 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := qqbottest.New(t)
			rig := adaptertest.NewRig(t, qqbot.Platform, fake, fake.Config())
			// Listen is called directly, so that the test decides when it is called again.
			listen := func(ctx context.Context, ready func()) error {
				return rig.Adapter.(chat.Listener).Listen(ctx, nil, ready)
			}
			ctx, cancel := context.WithTimeout(t.Context(), adaptertest.Patience)
			defer cancel()
			if permanent, _ := chat.Classify(listen(ctx, func() { c.end(fake) })); permanent != (c.sessions == 0) || ctx.Err() != nil {
				t.Fatalf("permanent = %t, %v", permanent, ctx.Err())
			}
			if c.sessions == 0 {
				return
			}
			err := listen(ctx, cancel)
			if _, sessions := fake.Counts(); sessions != c.sessions || !errors.Is(err, context.Canceled) {
				t.Errorf("%d sessions, want %d; %v", sessions, c.sessions, err)
			}
		})
	}
}

func TestASessionThatQQForgotIsReplaced(t *testing.T) {
	fake, rig, dm := start(t, qqbottest.Rules{})
	rig.Stop()
	fake.ForgetSession()
	err := rig.Adapter.(chat.Listener).Listen(t.Context(), nil, func() { t.Error("ready with no session") })
	if permanent, _ := chat.Classify(err); err == nil || permanent {
		t.Fatalf("error %v, permanent %t", err, permanent)
	}
	rig.Listen()
	fake.Type(dm.User, dm, "/help")
	rig.Next()
}

func TestInAGroupThatShowsEverythingOnlyAMentionMakesACommand(t *testing.T) {
	fake, rig, _ := start(t, qqbottest.Rules{})
	for content, want := range map[string]string{"<@" + bob + "> approve k7m2 deny": "/approve k7m2 deny", "approve of this": "approve of this"} {
		fake.Push("GROUP_MESSAGE_CREATE", object{
			"id": "1", "content": content, "group_openid": owner, "author": object{"member_openid": ada},
			"mentions": []object{{"id": bob, "is_you": content[0] == '<'}},
		})
		if got := rig.Next(); got.Input != (chat.Text{Body: want}) {
			t.Errorf("%q arrived as %+v", content, got)
		}
	}
}

func TestAFloodCloseIsWaitedOut(t *testing.T) {
	fake, rig, _ := start(t, qqbottest.Rules{})
	fake.Close(4008)
	if permanent, wait := chat.Classify(rig.Dropped()); permanent || wait != time.Minute {
		t.Errorf("permanent %t, wait %s", permanent, wait)
	}
}

func TestAStalledAcknowledgementHoldsUpNoOtherAnswer(t *testing.T) {
	fake, rig, dm := start(t, qqbottest.Rules{StallAnswers: true})
	_, card := rig.Send(dm, adaptertest.Card("make deploy"))
	for range 10 {
		fake.Press(dm.User, card, "Deny")
		rig.Next()
	}
	if log := rig.Log(); log != "" {
		t.Errorf("a press waited for the last one's acknowledgement to fail: %s", log)
	}
}

func TestAnExpiredTokenIsReplacedWhateverStatusSaysSo(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusBadRequest, http.StatusInternalServerError} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			fake, rig, dm := start(t, qqbottest.Rules{ExpiredStatus: status})
			fake.Expire()
			rig.Send(dm, adaptertest.Card("ls"))
		})
	}
}
