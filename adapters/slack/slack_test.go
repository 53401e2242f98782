package slack_test

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/slack"
	"approvalbot/adapters/slack/slacktest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

type (
	users  = []approval.UserID
	object = adaptertest.Object
)

func TestContractOverSocketMode(t *testing.T) { adaptertest.Run(t, slack.Platform, slacktest.New) }

func TestContractOverHTTP(t *testing.T) { adaptertest.Run(t, slack.Platform, slacktest.NewHTTP) }

func BenchmarkSocketMode(b *testing.B) { adaptertest.Benchmark(b, slack.Platform, slacktest.New) }

func BenchmarkHTTP(b *testing.B) { adaptertest.Benchmark(b, slack.Platform, slacktest.NewHTTP) }

func start(t *testing.T, newFake func(testing.TB) *slacktest.Fake) (*slacktest.Fake, *adaptertest.Rig) {
	t.Parallel()
	fake := newFake(t)
	return fake, adaptertest.Start(t, slack.Platform, fake)
}

func TestEachKindHasItsOwnApprovers(t *testing.T) {
	plugin := func(native chat.NativeTarget, approvers ...approval.UserID) chat.Client {
		return chat.Client{Approvers: approvers, Native: native, OwnOriginOnly: true}
	}
	owners := chat.Client{Approvers: users{"U9"}, Native: chat.ToDMs}
	for keys, want := range map[string]chat.Access{
		``: {Exec: owners, Plugin: plugin(chat.ToDMs)},
		`allowFrom: ["*"], defaultTo: "channel:C1"`:     {Exec: owners, Plugin: plugin(chat.ToDMs)},
		`allowFrom: ["U2", "u3"], defaultTo: "user:U4"`: {Exec: owners, Plugin: plugin(chat.ToDMs, "U2", "U3", "U4"), AllowFrom: users{"U2", "U3"}},
		`execApprovals: {approvers: ["U1"], target: "both"}, defaultTo: "U4"`: {
			Exec: chat.Client{Approvers: users{"U1"}, Native: chat.ToBoth}, Plugin: plugin(chat.ToBoth, "U4"),
		},
		`execApprovals: {enabled: false}, allowFrom: ["U2"]`: {
			Exec: chat.Client{Approvers: users{"U9"}}, Plugin: plugin("", "U2"), AllowFrom: users{"U2"},
		},
	} {
		adapter := adaptertest.MustLoad(t, slack.Platform, `{botToken: "b", appToken: "a", `+keys+`}`, "U9")
		if got := adapter.Access(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, want %+v", keys, got, want)
		}
		if adapter.Traits().Typed != chat.CommandersOutsideNativeDMs {
			t.Error("the rule for typed answers is wrong")
		}
	}
}

func TestBadConfigShowsTheRightForm(t *testing.T) {
	adaptertest.CheckRefused(t, slack.Platform, map[string]string{
		`{}`: "xoxb-",
		`{botToken: "xapp-1", appToken: "xoxb-1"}`:                            "xoxb-",
		`{botToken: "b"}`:                                                     "xapp-",
		`{botToken: "b", mode: "http"}`:                                       "signing secret",
		`{botToken: "b", mode: "rtm"}`:                                        `"socket" or "http"`,
		`{botToken: "b", mode: "http", signingSecret: "s", webhookPath: "x"}`: "/slack/events",
		`{botToken: "b", appToken: "a", allowFrom: ["will"]}`:                 "U012AB3CD",
		`{botToken: "b", appToken: "a", defaultTo: "#general"}`:               "C012AB3CD",
	})
}

func TestEachModeHasOneWayIn(t *testing.T) {
	_, served := adaptertest.MustLoad(t, slack.Platform, `{botToken: "b", appToken: "a"}`).(chat.Webhook)
	named := adaptertest.MustLoad(t, slack.Platform, `{accounts: {ops: {botToken: "b", mode: "http", signingSecret: "s"}}}`)
	_, listens := named.(chat.Listener)
	if path, _ := named.(chat.Webhook).Webhook(nil); served || listens || path != "/slack/events/ops" {
		t.Errorf("Socket Mode is served: %t; HTTP listens: %t, at %q", served, listens, path)
	}
}

func TestAddresses(t *testing.T) {
	adaptertest.CheckAddresses(t, slack.Platform, map[[2]string]chat.Address{
		{"user:U12"}:                  {User: "U12"},
		{"<@W12|ada>"}:                {User: "W12"},
		{"slack:channel:c12"}:         {Room: "C12"},
		{"C12", "1712345678.1234"}:    {Room: "C12", Thread: "1712345678.123400"},
		{"C12", "p171234"}:            {},
		{"team:T1:user:U12"}:          {User: "U12"},
		{"slack:team:T1:channel:C12"}: {Room: "C12"},
		{"team:T1"}:                   {},
		{"general"}:                   {},
		{"U1,U2"}:                     {},
	})
}

func TestCommandsNeedNoSlashAfterAMentionOrInADirectChat(t *testing.T) {
	fake, rig := start(t, slacktest.NewHTTP)
	for _, c := range []struct {
		in          chat.Address
		typed, want string
	}{
		{chat.Address{}, "Approve a1 deny a<b", "/Approve a1 deny a<b"},
		{chat.Address{}, "approved already?", "approved already?"},
		{fake.Group(0), "pending", "/pending"},
	} {
		fake.Type(fake.User(0), c.in, c.typed)
		if event := rig.Next(); event.Input != (chat.Text{Body: c.want}) || event.Inline {
			t.Errorf("%q arrived as %+v", c.typed, event)
		}
	}
	const aboutTheBot = "<@U2> approve a1 with <@" + slacktest.BotID + ">"
	fake.Push(object{"type": "app_mention", "user": "U1", "channel": "C1", "text": aboutTheBot})
	if got := rig.Next().Input; got != (chat.Text{Body: aboutTheBot}) {
		t.Errorf("got %+v", got)
	}
}

func TestLinksArriveAsTheyWereTyped(t *testing.T) {
	fake, rig := start(t, slacktest.NewHTTP)
	for sent, want := range map[string]string{
		"edit <http://setup.py|setup.py> and <http://a.sh|a.sh>": "edit setup.py and a.sh",
		"see <https://example.com/?a=1&amp;b=2>":                 "see https://example.com/?a=1&b=2",
		"ask <mailto:bo@example.com|bo@example.com>":             "ask bo@example.com",
		"see <https://example.com/docs|the docs>":                "see the docs (https://example.com/docs)",
		"keep &lt;xsl:template&gt;":                              "keep <xsl:template>",
	} {
		fake.Push(object{"type": "message", "user": "U1", "channel": "D1", "text": sent})
		if got := rig.Next().Input; got != (chat.Text{Body: want}) {
			t.Errorf("%q arrived as %+v", sent, got)
		}
	}
}

func TestWhatIsNotWrittenToTheBotIsDropped(t *testing.T) {
	fake, rig := start(t, slacktest.New)
	fake.Push(object{"type": "message", "user": "U1", "channel": "C1", "text": "approve a1 deny"})
	fake.Push(object{"type": "message", "user": "USLACKBOT", "channel": "D1", "text": "approve a1 deny"})
	fake.Push(object{"type": "message", "subtype": "channel_topic", "user": "U1", "channel": "D1", "text": "approve a1 deny"})
	rig.CheckQuiet()
}

func TestASlowCommandIsAcknowledgedFirstAndAnsweredWhereTheBotIsNoMember(t *testing.T) {
	for name, newFake := range map[string]func(testing.TB) *slacktest.Fake{"socket": slacktest.New, "http": slacktest.NewHTTP} {
		t.Run(name, func(t *testing.T) {
			fake, rig := start(t, newFake)
			fake.Fail(adaptertest.Fault{Kind: adaptertest.Refused, To: fake.Group(0)})
			stored, store := context.WithCancel(t.Context())
			rig.SetSink(func(context.Context, chat.Event) (chat.Reply, error) {
				<-stored.Done()
				return chat.Reply{Message: adaptertest.Plain("At last")}, nil
			})
			receipt := fake.Type(fake.User(0), fake.Group(0), "/pending")
			receipt.AwaitConfirmed(t)
			store()
			if got := receipt.AwaitAnswer(t); got != "At last" {
				t.Errorf("answer = %q", got)
			}
		})
	}
}

func TestOnlySignedFreshRequestsCount(t *testing.T) {
	fake, rig := start(t, slacktest.NewHTTP)
	const body = "command=/approve&text=a1+allow-once&user_id=U00000001&channel_id=C1"
	for name, header := range map[string]http.Header{
		"unsigned":       {},
		"another secret": slacktest.Sign("guess", time.Now(), body).Header,
		"another body":   slacktest.Sign(slacktest.SigningSecret, time.Now(), "command=/help").Header,
		"replayed":       slacktest.Sign(slacktest.SigningSecret, time.Now().Add(-10*time.Minute), body).Header,
	} {
		if status, _ := fake.Call(adaptertest.Callback{Header: header, Body: []byte(body)}); status != http.StatusUnauthorized {
			t.Errorf("%s: status %d", name, status)
		}
	}
	const check = `{"type":"url_verification","challenge":"c&command=/x"}`
	_, answer := fake.Call(slacktest.Sign(slacktest.SigningSecret, time.Now(), check))
	var echo struct{ Challenge string }
	if err := json.Unmarshal(answer, &echo); err != nil || echo.Challenge != "c&command=/x" {
		t.Errorf("the challenge was answered with %q", answer)
	}
	rig.CheckQuiet()
}

func TestStrangersCannotFillTheLog(t *testing.T) {
	fake, rig := start(t, slacktest.NewHTTP)
	const calls = 100
	for range calls {
		fake.Call(adaptertest.Callback{Body: []byte("command=/help")})
	}
	if log := rig.Log(); !strings.Contains(log, "signingSecret") || strings.Count(log, "\n") >= calls/2 {
		t.Errorf("the log has %d lines: %.200s", strings.Count(log, "\n"), log)
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	fake := slacktest.New(t)
	fake.Fail(adaptertest.Fault{Kind: adaptertest.Refused, To: fake.Group(0)})
	adapter := adaptertest.NewRig(t, slack.Platform, fake, strings.Replace(fake.Config(), slacktest.AppToken, "xapp-old", 1)).Adapter
	adaptertest.CheckPermanent(t, adapter.(chat.Prober).Probe(t.Context(), fake.Group(0)), "invite the bot")
	_, err := adapter.Login(t.Context())
	adaptertest.CheckPermanent(t, err, "appToken", "invalid_auth")
	adaptertest.CheckPermanent(t, adapter.(chat.Listener).Listen(t.Context(), nil, nil), "appToken", "invalid_auth")
}

func TestOnlyRefusalsThatWillRecurArePermanent(t *testing.T) {
	fake := slacktest.New(t)
	for code, want := range map[string]bool{
		"restricted_action_thread_only_channel": true, "posting_to_channel_denied": true, "accesslimited": true,
		"enterprise_is_restricted": true, "missing_scope": true, "edit_window_closed": true,
		"internal_error": false, "ratelimited": false, "org_login_required": false, "never_heard_of": false,
	} {
		root := fake.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			adaptertest.WriteJSON(w, http.StatusOK, object{"ok": false, "error": code})
		}))
		adapter := adaptertest.NewRig(t, slack.Platform, fake, strings.Replace(fake.Config(), fake.URL, root, 1)).Adapter
		_, err := adapter.Send(t.Context(), fake.Group(0), adaptertest.Plain("x"))
		if permanent, _ := chat.Classify(err); err == nil || permanent != want || !strings.Contains(err.Error(), code) {
			t.Errorf("%s: error %v, permanent %t", code, err, permanent)
		}
		if err := adapter.(chat.Prober).Probe(t.Context(), fake.Group(0)); (err == nil) != (code == "missing_scope") {
			t.Errorf("%s: Probe = %v", code, err)
		}
	}
}

func TestTheManifestDeclaresEveryCommand(t *testing.T) {
	data, err := os.ReadFile("../../configs/slack-manifest.json")
	if err != nil {
		t.Fatal(err)
	}
	type command struct {
		Command, Description string
		Hint                 string `json:"usage_hint"`
	}
	var manifest struct {
		Features struct {
			Commands []command `json:"slash_commands"`
		}
	}
	want := []command{{"/approvalbot", "Run any command, such as status or away", "<command>"}}
	for _, c := range chat.Commands() {
		if c.Name != "status" && c.Name != "away" { // Slack's own
			want = append(want, command{"/" + c.Name, c.Description, c.Args})
		}
	}
	if err := json.Unmarshal(data, &manifest); err != nil || !slices.Equal(manifest.Features.Commands, want) {
		t.Errorf("the manifest has %q, %v; want %q", manifest.Features.Commands, err, want)
	}
}

func TestEveryCommandIsSpeltInAFormThatArrives(t *testing.T) {
	fake, rig := start(t, slacktest.NewHTTP)
	for _, in := range []chat.Address{fake.Group(0), fake.Thread(0)} {
		for _, name := range []string{"status", "away", "approve"} {
			line := rig.Adapter.Traits().In(in).Command(name + " a1")
			if strings.HasPrefix(line, "/status") || strings.HasPrefix(line, "/away") || in.Thread != "" && line[0] == '/' {
				t.Errorf("Slack would keep %q for itself in %+v", line, in)
			}
			fake.Type(fake.User(0), in, line)
			if got := rig.Next().Input.(chat.Text).Body; strings.TrimLeft(got, "/!") != name+" a1" {
				t.Errorf("%q arrived as %q", line, got)
			}
		}
	}
}

func TestACardInAThreadCanBeShownInItsChannel(t *testing.T) {
	fake, rig := start(t, slacktest.NewHTTP)
	card := adaptertest.Card("ls")
	card.Broadcast = true
	if _, shown := rig.Send(fake.Thread(0), card); string(shown.Raw) != "true" {
		t.Errorf("reply_broadcast is %q", shown.Raw)
	}
}
