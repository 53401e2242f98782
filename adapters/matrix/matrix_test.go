package matrix_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/matrix"
	"approvalbot/adapters/matrix/matrixtest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

type (
	object = adaptertest.Object
	users  = []approval.UserID
)

func TestContract(t *testing.T) { adaptertest.Run(t, matrix.Platform, matrixtest.New) }

func BenchmarkMatrix(b *testing.B) { adaptertest.Benchmark(b, matrix.Platform, matrixtest.New) }

// start returns a listening adapter, and the direct chat of its approver.
func start(t *testing.T) (*matrixtest.Fake, *adaptertest.Rig, chat.Address) {
	t.Parallel()
	f := matrixtest.New(t)
	return f, adaptertest.Start(t, matrix.Platform, f), chat.Address{User: f.User(0)}
}

func text(from approval.UserID, body string) object {
	return object{"type": "m.room.message", "sender": from, "content": object{"msgtype": "m.text", "body": body}}
}

func expect(t *testing.T, r *adaptertest.Rig, in chat.Address, input chat.Input) {
	t.Helper()
	if got := r.Next(); got.In != in || got.Input != input {
		t.Fatalf("got %+v, want %+v in %+v", got, input, in)
	}
}

const base = `homeserver: "https://matrix.invalid", accessToken: "x", `

func TestWhoMayApprove(t *testing.T) {
	const approver, friend, owner approval.UserID = "@approver:x", "@friend:x", "@owner:x"
	for keys, want := range map[string]struct {
		exec, plugin users
		native       chat.NativeTarget
	}{
		`execApprovals: {approvers: ["@approver:x"]}, dm: {allowFrom: ["@friend:x"]}`: {users{approver}, users{friend}, chat.ToDMs},
		`execApprovals: {approvers: ["matrix:@approver:x"], target: "both"}`:          {users{approver}, nil, chat.ToBoth},
		`dm: {allowFrom: ["user:@friend:x", "*"]}`:                                    {users{friend}, users{friend}, chat.ToDMs},
		`dm: {allowFrom: ["@friend:x"]}, execApprovals: {enabled: false}`:             {users{friend}, users{friend}, ""},
		`dm: {allowFrom: ["*"]}`: {users{owner}, nil, chat.ToDMs},
		``:                       {users{owner}, nil, chat.ToDMs},
	} {
		got := adaptertest.MustLoad(t, matrix.Platform, "{"+base+keys+"}", owner).Access()
		if !slices.Equal(got.Exec.Approvers, want.exec) || !slices.Equal(got.Plugin.Approvers, want.plugin) ||
			!slices.Equal(got.AllowFrom, want.plugin) || got.Exec.Native != want.native || got.Plugin.Native != want.native {
			t.Errorf("%s: got %+v, want %+v", keys, got, want)
		}
	}
}

func TestBadConfigNamesTheWayOut(t *testing.T) {
	adaptertest.CheckRefused(t, matrix.Platform, map[string]string{
		`{accessToken: "x"}`: "https://matrix.example.org",
		`{homeserver: "matrix.invalid", accessToken: "x"}`:      "https://matrix.example.org",
		`{homeserver: "https://matrix.invalid"}`:                "a userId and a password",
		`{homeserver: "https://matrix.invalid", password: "x"}`: "userId",
		"{" + base + `dm: {allowFrom: ["Ada"]}}`:                "@name:example.org",
		"{" + base + `execApprovals: {approvers: ["@ada"]}}`:    "@name:example.org",
		"{" + base + `autoJoin: "yes"}`:                         "always",
		"{" + base + `autoJoinAllowlist: ["ops"]}`:              "!id:example.org",
		"{" + base + `recoveryKey: "x"}`:                        "encryption: true",
	})
}

func TestAddresses(t *testing.T) {
	adaptertest.CheckAddresses(t, matrix.Platform, map[[2]string]chat.Address{
		{"room:!a:example.org"}:            {Room: "!a:example.org"},
		{"matrix:room:!NoServer", "$root"}: {Room: "!NoServer", Thread: "$root"},
		{" user:@Ada:example.org:8448 "}:   {User: "@Ada:example.org:8448"},
		{"#ops:example.org"}:               {},
		{"!a:example.org", "7"}:            {},
		{"@a\u200b:example.org"}:           {},
	})
}

func TestPromptCarriesOpenClawMetadata(t *testing.T) {
	_, r, dm := start(t)
	const common = `"version":1,"type":"approval.request","id":"a1","state":"pending","phase":"pending","expiresAtMs":61000,
		"allowedDecisions":["allow-once","deny"],"agentId":"main","actions":[
		{"decision":"allow-once","label":"Allow Once","style":"success","command":"/approve a1 allow-once"},
		{"decision":"deny","label":"Deny","style":"danger","command":"/approve a1 deny"}]`
	for want, subject := range map[string]approval.Subject{
		`"kind":"exec","title":"Exec Approval Required","description":"A command needs your approval.",
		"commandText":"git push","metadata":[{"label":"Agent","value":"main"}]`: {Kind: approval.Exec, Command: "git push"},

		`"kind":"exec","title":"Exec Approval Required","description":"A command needs your approval.",
		"commandText":"ls \\u{202E}\\u{2800}","cwd":"/w","host":"box","sessionKey":"s","envKeys":["A","B"],
		"metadata":[{"label":"Agent","value":"main"},{"label":"CWD","value":"/w"},{"label":"Host","value":"box"},
		{"label":"Env Overrides","value":"A, B"}]`: {
			Kind: approval.Exec, Command: "ls \u202e\u2800", Cwd: "/w", Host: "box", Session: "s", Env: map[string]string{"B": "2", "A": "1"},
		},

		`"kind":"plugin","title":"Send mail","severity":"warning","toolName":"mail","pluginId":"post",
		"metadata":[{"label":"Severity","value":"Warning"},{"label":"Tool","value":"mail"},{"label":"Plugin","value":"post"},
		{"label":"Agent","value":"main"}]`: {Kind: approval.Plugin, Title: "Send mail", Tool: "mail", PluginID: "post"},
	} {
		subject.Agent = approval.DefaultAgent
		card := adaptertest.Card("x")
		card.Approval = &approval.Record{
			ID: "a1", Subject: subject, ExpiresAt: time.UnixMilli(61000),
			AllowedDecisions: []approval.Decision{approval.AllowOnce, approval.Deny},
		}
		_, shown := r.Send(dm, card)
		raw := matrixtest.Read(shown).Approval
		var got, wanted object
		if json.Unmarshal(raw, &got) != nil || json.Unmarshal([]byte("{"+common+","+want+"}"), &wanted) != nil || !reflect.DeepEqual(got, wanted) {
			t.Errorf("got %s\nwant %s", raw, want)
		}
	}
}

func TestLargestPromptFitsAnEncryptedEvent(t *testing.T) {
	_, r, dm := start(t)
	traits := r.Adapter.Traits()
	for _, unit := range []string{"a", `"`, "\x01", "😀", ", "} {
		huge := strings.Repeat(unit, 256<<10/len(unit))
		for _, blocks := range [][]chat.Block{
			{{Text: strings.Repeat("a", (traits.MaxText-chat.BlockCost)/traits.Measure("a")), Code: true}},
			slices.Repeat([]chat.Block{{Code: true}}, traits.MaxText/chat.BlockCost),
		} {
			for _, kind := range approval.Kinds {
				card := adaptertest.Card("")
				card.Blocks, card.Approval.ID = blocks, approval.ID(strings.Repeat("i", 256))
				card.Approval.Subject = approval.Subject{
					Kind: kind, Command: huge, Cwd: huge, Env: map[string]string{huge: ""}, Title: huge, Description: huge,
					Tool: huge, PluginID: huge, Agent: approval.AgentID(huge), Session: approval.SessionKey(huge), Host: huge,
				}
				ref, shown := r.Send(dm, card)
				if !strings.Contains(string(matrixtest.Read(shown).Approval), "[shortened]") {
					t.Error("the metadata does not say that it is cut")
				}
				card.Key = adaptertest.Plain("").Key
				if err := r.Adapter.(chat.Editor).Edit(t.Context(), ref, card); err != nil {
					t.Error(err)
				}
			}
		}
	}
}

func react(t *testing.T, r *adaptertest.Rig, card chat.Ref, actions []chat.Action) {
	t.Helper()
	if err := r.Adapter.(chat.Reactor).React(t.Context(), card, actions); err != nil {
		t.Fatal(err)
	}
}

func TestReactionsAreSeededOnceAndTakenOff(t *testing.T) {
	f, r, dm := start(t)
	card := adaptertest.Card("make")
	card.Actions = slices.Insert(card.Actions, 1, chat.Action{Decision: approval.AllowAlways, Label: "For an hour"})
	ref, shown := r.Send(dm, card)
	if again, err := r.Adapter.Send(t.Context(), dm, card); again != ref || err != nil || len(f.Messages()) != 1 {
		t.Errorf("a repeat gave %q, %v and %d messages", again, err, len(f.Messages()))
	}
	react(t, r, ref, card.Actions)
	react(t, r, ref, card.Actions)
	shown, _ = f.Message(shown.ID)
	if !slices.Equal(shown.Reactions, []string{"✅", "♾️", "❌"}) || r.Log() != "" {
		t.Errorf("seeded %q, and logged %q", shown.Reactions, r.Log())
	}
	if err := r.Adapter.(chat.Editor).Edit(t.Context(), ref, adaptertest.Plain("Denied")); err != nil {
		t.Fatal(err)
	}
	react(t, r, ref, nil)
	shown, _ = f.Message(shown.ID)
	if len(shown.Reactions) > 0 || matrixtest.Read(shown).Approval != nil {
		t.Errorf("the closed card has %q and %s", shown.Reactions, shown.Raw)
	}
}

func TestFailedSeedingLeavesTheCardAnswerable(t *testing.T) {
	f, r, dm := start(t)
	f.RefuseSeeds()
	card := adaptertest.Card("make")
	ref, shown := r.Send(dm, card)
	adaptertest.CheckPermanent(t, r.Adapter.(chat.Reactor).React(t.Context(), ref, card.Actions))
	f.React(dm.User, shown, "✅")
	expect(t, r, dm, chat.Reaction{On: ref, Emoji: "✅"})
}

func TestDirectRoomIsKeptOnlyWhileItIsPrivate(t *testing.T) {
	f, r, dm := start(t)
	send := func() chat.RoomID {
		_, shown := r.Send(dm, adaptertest.Card("make"))
		return matrixtest.Read(shown).Room
	}
	first := send()
	r.Restart()
	if send() != first {
		t.Error("a restart made a second room")
	}
	f.Push(first, text(dm.User, "alone"))
	expect(t, r, dm, chat.Text{Body: "alone"})

	f.SetMember(first, f.User(1), "join")
	f.Push(first, text(dm.User, "in company"))
	expect(t, r, chat.Address{Room: first}, chat.Text{Body: "in company"})
	second := send()
	if second == first {
		t.Error("a private prompt went to a room with a third member")
	}
	f.SetMember(second, dm.User, "leave")
	if send() == second {
		t.Error("a prompt went to a room that its reader has left")
	}

	theirs := f.Invite(dm.User, true)
	f.Push(theirs, text(dm.User, "here"))
	expect(t, r, dm, chat.Text{Body: "here"})
	if send() != theirs {
		t.Error("the answer did not go to the room that was written in")
	}
}

func TestEncryptedRoomNeverGetsClearText(t *testing.T) {
	f, r, dm := start(t)
	for _, to := range []chat.Address{dm, f.Group(0)} {
		ref, shown := r.Send(to, adaptertest.Card("make"))
		f.Encrypt(matrixtest.Read(shown).Room)
		mark := f.Mark()
		_, err := r.Adapter.Send(t.Context(), to, adaptertest.Card("make"))
		adaptertest.CheckPermanent(t, err, "is encrypted", "encryption: true")
		adaptertest.CheckPermanent(t, r.Adapter.(chat.Editor).Edit(t.Context(), ref, adaptertest.Plain("Denied")), "is encrypted")
		adaptertest.CheckPermanent(t, r.Adapter.(chat.Prober).Probe(t.Context(), to), "is encrypted")
		if f.Mark() != mark {
			t.Errorf("something was posted in %+v", to)
		}
	}
}

func TestUnjoinedRoomIsRefused(t *testing.T) {
	_, r, _ := start(t)
	_, err := r.Adapter.Send(t.Context(), chat.Address{Room: "!other:localhost"}, adaptertest.Card("make"))
	adaptertest.CheckPermanent(t, err, "invite the bot to !other:localhost")
}

func TestHistoryIsNotActedOn(t *testing.T) {
	t.Parallel()
	f := matrixtest.New(t)
	old := text(f.User(0), "!approve old allow-once")
	f.Push(f.Group(0).Room, old)
	stale := f.Invite(f.User(0), false)
	longAgo := text(f.User(0), "!approve stale allow-once")
	longAgo["origin_server_ts"] = time.Now().Add(-time.Hour).UnixMilli()
	f.Push(stale, longAgo)
	r := adaptertest.Start(t, matrix.Platform, f)

	room := f.Invite(f.User(0), false, text(f.User(0), "!approve before allow-once"))
	f.Push(room, text(f.User(0), "!whoami"))
	expect(t, r, chat.Address{Room: room}, chat.Text{Body: "!whoami"})
	r.CheckQuiet()
	if !f.Joined(stale) {
		t.Error("an invitation from before the first start was not accepted")
	}
}

func TestAnswerBeforeTheFirstListenCounts(t *testing.T) {
	t.Parallel()
	f := matrixtest.New(t)
	r := adaptertest.NewRig(t, matrix.Platform, f, f.Config(f.User(0)))
	ref, shown := r.Send(chat.Address{User: f.User(0)}, adaptertest.Card("make"))
	f.React(f.User(0), shown, "✅")
	r.Listen()
	expect(t, r, shown.To, chat.Reaction{On: ref, Emoji: "✅"})
}

func TestLongDowntimeIsReadBackInOrder(t *testing.T) {
	f, r, _ := start(t)
	r.Stop()
	const missed = 350
	for n := range missed {
		f.Type(f.User(0), f.Group(0), fmt.Sprint(n))
	}
	r.Restart()
	for n := range missed {
		expect(t, r, f.Group(0), chat.Text{Body: fmt.Sprint(n)})
	}
	r.CheckQuiet()
}

func TestAutoJoin(t *testing.T) {
	for keys, want := range map[string][2]bool{ // the approver's room, a stranger's
		``:                   {true, false},
		`autoJoin: "off"`:    {false, false},
		`autoJoin: "always"`: {true, true},
		`autoJoin: "allowlist", autoJoinAllowlist: ["ROOM"]`:  {false, true},
		`autoJoin: "allowlist", autoJoinAllowlist: ["ALIAS"]`: {false, true},
	} {
		f := matrixtest.New(t)
		rooms := [2]chat.RoomID{f.Invite(f.User(0), false), f.Invite(f.User(1), true)}
		named := strings.NewReplacer("ROOM", string(rooms[1]), "ALIAS", "#"+string(rooms[1][1:])).Replace(keys)
		adaptertest.NewRig(t, matrix.Platform, f,
			fmt.Sprintf(`{homeserver: %q, accessToken: %q, dm: {allowFrom: [%q]}, %s}`, f.URL, matrixtest.Token, f.User(0), named)).Listen()
		if got := [2]bool{f.Joined(rooms[0]), f.Joined(rooms[1])}; got != want {
			t.Errorf("%s: joined %v, want %v", keys, got, want)
		}
	}
}

func TestPasswordLogsInOnceAndAgainWhenLoggedOut(t *testing.T) {
	t.Parallel()
	f := matrixtest.New(t)
	config := func(password string) string {
		return fmt.Sprintf(`{homeserver: %q, userId: %q, password: %q}`, f.URL, matrixtest.Bot, password)
	}
	_, err := adaptertest.NewRig(t, matrix.Platform, f, config("mistyped")).Adapter.Login(t.Context())
	adaptertest.CheckPermanent(t, err, "check userId and password")

	r := adaptertest.NewRig(t, matrix.Platform, f, config(matrixtest.Password))
	r.Listen()
	r.Restart()
	r.Stop()
	if logins := f.LogOut(); logins != 1 {
		t.Errorf("%d logins, want 1", logins)
	}
	_, err = r.Adapter.Send(t.Context(), f.Group(0), adaptertest.Card("make"))
	if permanent, _ := chat.Classify(err); err == nil || permanent {
		t.Errorf("Send after a logout: %v, permanent %t", err, permanent)
	}
	r.Send(f.Group(0), adaptertest.Card("make"))
}

func TestMentionsAndQuotesAreTakenOff(t *testing.T) {
	f, r, _ := start(t)
	pill := func(user approval.UserID) string {
		return `<a href="https://matrix.to/#/` + string(user) + `">Q &amp; A</a>: deny k`
	}
	for _, c := range []struct {
		content object
		want    string
	}{
		{object{"body": "!approve k deny"}, "!approve k deny"},
		{object{"body": "@bot:localhost approve k deny"}, "/approve k deny"},
		{object{"body": "Q & A: deny k", "formatted_body": pill(matrixtest.Bot)}, "/deny k"},
		{object{"body": "Q & A: deny k", "formatted_body": pill(f.User(1))}, "Q & A: deny k"},
		{object{"body": "> <@bot:localhost> !approve k allow-once\n\nwhy?", "m.relates_to": object{"m.in_reply_to": object{"event_id": "$card"}}}, "why?"},
	} {
		c.content["msgtype"] = "m.text"
		f.Push(f.Group(0).Room, object{"type": "m.room.message", "sender": f.User(0), "content": c.content})
		want := chat.Text{Body: c.want}
		if c.content["m.relates_to"] != nil {
			want.ReplyTo = chat.Ref(f.Group(0).Room + " $card")
		}
		expect(t, r, f.Group(0), want)
	}
}
