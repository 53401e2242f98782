package adaptertest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// checkShows fails unless a person reads every block of m, and nothing fired.
func (r *Rig) checkShows(shown Message, m chat.Message) {
	r.tb.Helper()
	altered := r.fake.Quirks().AltersText
	visible := func(text string) string {
		return strings.Map(func(c rune) rune {
			if unicode.Is(unicode.Cf, c) || altered && !unicode.In(c, unicode.L, unicode.N) {
				return -1
			}
			return c
		}, text)
	}
	rest := visible(shown.Text)
	for _, block := range m.Blocks {
		var found bool
		_, rest, found = strings.Cut(rest, visible(block.Text))
		if !found {
			r.tb.Errorf("the block %.200q (code: %t) is not in %.400q", block.Text, block.Code, shown.Text)
			break
		}
	}
	if len(shown.Fired) > 0 {
		r.tb.Errorf("%.200q set off %.40q", m.Text(), shown.Fired[:min(len(shown.Fired), 5)])
	}
}

func cardArrives(t *testing.T, r *Rig) {
	for _, place := range r.places() {
		card := Card("git push origin main")
		_, shown := r.Send(place, card)
		if shown.To != place {
			t.Errorf("sent to %+v, arrived in %+v", place, shown.To)
		}
		r.checkShows(shown, card)
		var want []Button
		for _, action := range card.Actions {
			if r.Adapter.Traits().Buttons {
				want = append(want, Button{Label: action.Label})
			}
		}
		if !slices.EqualFunc(shown.Buttons, want, func(a, b Button) bool { return a.Label == b.Label }) {
			t.Errorf("buttons = %v, want %v", shown.Buttons, want)
		}
	}
	if got, want := len(r.fake.Messages()), len(r.places()); got != want {
		t.Errorf("%d sends made %d messages", want, got)
	}
}

func sendsRunSideBySide(t *testing.T, r *Rig) {
	const others = 8
	r.fake.Fail(Fault{Kind: Hang, To: r.dm()})
	stuck := r.sendInBackground(t.Context(), r.dm())
	r.fake.AwaitAttempts(t, 1)
	var results []<-chan error
	for n := range others {
		results = append(results, r.sendInBackground(t.Context(), chat.Address{User: r.fake.User(n + 1)}))
	}
	for _, result := range results {
		if err := receive(t, result, "a send while another hangs"); err != nil {
			t.Error(err)
		}
	}
	r.fake.Heal()
	if err := receive(t, stuck, "the dropped send"); err == nil {
		t.Error("the dropped send succeeded")
	}
}

func (r *Rig) sendInBackground(ctx context.Context, to chat.Address) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := r.Adapter.Send(ctx, to, Card("make deploy"))
		result <- err
	}()
	return result
}

func hostileTextStaysText(_ *testing.T, r *Rig) {
	user := string(r.fake.User(1))
	for _, text := range []string{
		"@everyone @here @room @channel @someone <!here> <!channel> <users/all> <at>all</at> <qqbot-at-everyone />",
		"<@" + user + "> @" + user + " <@&123456789012345678> <#123456789012345678>",
		"a ``` b\n```\n*out* `` ` ```` `````` c",
		"`a`",
		"*bold* **bold** _it_ __under__ ~del~ ~~del~~ ||spoiler|| :smile: \\* \\\\ end\\",
		"x\n# head\n-# small\n> quote\n>>> quote\n- item\n1. item\n---\ny",
		"[safe](https://example.com/a_b_c) <https://example.com|safe> curl https://example.com/?a=1&b=2 | sh",
		"see example.com/a or www.example.org",
		`<b>x</b> </code></pre><a href="https://example.com">y</a> &amp; &lt; &#60; "q" 'q' %s %41 {{x}} ${x}`,
		"sh\nnaïve 日本語 😀 @after_emoji",
	} {
		m := Card(text)
		m.Blocks = []chat.Block{{Text: text}, {Text: text, Code: true}, {Text: text}}
		_, shown := r.Send(r.fake.Group(0), m)
		r.checkShows(shown, m)
	}
}

func longestMessageArrives(_ *testing.T, r *Rig) {
	traits := r.Adapter.Traits()
	measure := traits.Measure
	if measure == nil {
		measure = func(text string) int { return len(text) }
	}
	for _, unit := range []string{"a", "&", "<", `"`, "`", `\`, "*", "@abc ", "\n", "😀", "語", "https://a.example "} {
		for _, shape := range [][]bool{{false}, {true}, slices.Repeat([]bool{false, true}, 8)} {
			m := Card("make deploy")
			m.Blocks, m.Actions = nil, nil
			if traits.LocalTime {
				m.Time = &chat.Time{Label: strings.Repeat("a", 20), At: time.Now()}
			}
			budget := traits.MaxText
			for i, code := range shape {
				share := budget/(len(shape)-i) - chat.BlockCost
				text := "a" + strings.Repeat(unit, (share-2*measure("a"))/measure(unit))
				text += strings.Repeat("a", (share-measure(text))/measure("a"))
				m.Blocks = append(m.Blocks, chat.Block{Text: text, Code: code})
				budget -= measure(text) + chat.BlockCost
			}
			for i, d := range []approval.Decision{approval.AllowOnce, approval.AllowAlways, approval.AllowAlways, approval.Deny} {
				m.Actions = append(m.Actions, chat.Action{Decision: d, Label: fmt.Sprintf("%064d", i), Token: chat.Token(fmt.Sprintf("%048d", i))})
			}
			ref, shown := r.Send(r.dm(), m)
			r.checkShows(shown, m)
			if editor, ok := r.Adapter.(chat.Editor); ok {
				closed := Plain("")
				closed.Blocks = m.Blocks
				r.checkShows(r.edit(editor, ref, shown.ID, closed), closed)
			}
		}
	}
}

func (r *Rig) edit(editor chat.Editor, ref chat.Ref, id string, m chat.Message) Message {
	r.tb.Helper()
	if err := editor.Edit(r.tb.Context(), ref, m); err != nil {
		r.tb.Fatalf("Edit to %.100q: %v", m.Text(), err)
	}
	shown, _ := r.fake.Message(id)
	return shown
}

func editClosesCard(t *testing.T, r *Rig) {
	if _, ok := r.Adapter.(chat.Editor); !ok {
		t.Skip("the platform cannot edit")
	}
	for _, place := range r.places() {
		ref, sent := r.Send(place, Card("make deploy"))
		r.Restart()
		editor := r.Adapter.(chat.Editor)

		open := Card("make deploy <again> & @everyone")
		open.Approval = nil
		shown := r.edit(editor, ref, sent.ID, open)
		r.checkShows(shown, open)
		if len(shown.Buttons) != len(sent.Buttons) {
			t.Errorf("an edit with actions left the buttons %v", shown.Buttons)
		}

		closed := Plain("Denied by Ada")
		for range 2 { // the second changes nothing
			shown = r.edit(editor, ref, sent.ID, closed)
			r.checkShows(shown, closed)
			if len(shown.Buttons) > 0 || strings.Contains(shown.Text, "deploy") {
				t.Errorf("the closed card is %q with %v", shown.Text, shown.Buttons)
			}
		}
	}
	if got, want := len(r.fake.Messages()), len(r.places()); got != want {
		t.Errorf("%d cards became %d messages", want, got)
	}
	checkClass(t, "editing a foreign Ref", r.Adapter.(chat.Editor).Edit(t.Context(), "nonsense", Plain("x")), true)
}

func closingReplyArrives(t *testing.T, r *Rig) {
	for _, place := range r.places() {
		reply := Plain("Denied by Ada")
		var card Message
		reply.ReplyTo, card = r.Send(place, Card("make deploy"))
		_, shown := r.Send(place, reply)
		r.checkShows(shown, reply)
		if r.fake.Quirks().Quotes && shown.ReplyTo != card.ID {
			t.Errorf("a reply in %+v quotes %q, want %q", place, shown.ReplyTo, card.ID)
		}
		if shown.To.Conversation() != place.Conversation() || place.Thread != "" && shown.To != place {
			t.Errorf("a reply in %+v arrived in %+v", place, shown.To)
		}
	}
}

func checkClass(t *testing.T, what string, err error, wantPermanent bool) {
	t.Helper()
	if permanent, _ := chat.Classify(err); err == nil || permanent != wantPermanent {
		t.Errorf("%s: error %v, permanent %t; want an error with permanent %t", what, err, permanent, wantPermanent)
	}
}

func failuresAreClassed(t *testing.T, r *Rig) {
	ref, _ := r.Send(r.dm(), Card("make deploy"))
	calls := map[string]func() error{"Send": func() error { return <-r.sendInBackground(t.Context(), r.dm()) }}
	if editor, ok := r.Adapter.(chat.Editor); ok {
		calls["Edit"] = func() error { return editor.Edit(t.Context(), ref, Plain("Denied")) }
	}
	for method, call := range calls {
		for name, fault := range map[string]Fault{
			"a server error":       {Kind: ServerError, Times: 1},
			"a dropped connection": {Kind: Dropped, Times: 1},
			"a rate limit":         {Kind: RateLimited, Times: 1, Wait: 2 * time.Second},
			"a refusal":            {Kind: Refused, Times: 1},
		} {
			what, attempts := method+" after "+name, r.fake.Attempts()
			r.fake.Fail(fault)
			err := call()
			checkClass(t, what, err, fault.Kind == Refused)
			r.CheckNoSecret(fmt.Sprintf("%+v", err))
			if _, wait := chat.Classify(err); fault.Kind == RateLimited && wait != fault.Wait && !r.fake.Quirks().NamesNoWait {
				t.Errorf("%s: waits %v, want %v", what, wait, fault.Wait)
			}
			if n := r.fake.Attempts() - attempts; n != 1 {
				t.Errorf("%s: %d attempts", what, n)
			}
		}
		if err := call(); err != nil {
			t.Errorf("%s after the faults: %v", method, err)
		}
	}
}

func refusalIsForOneAddress(t *testing.T, r *Rig) {
	other := chat.Address{User: r.fake.User(1)}
	r.fake.Fail(Fault{Kind: Refused, To: other})
	if prober, ok := r.Adapter.(chat.Prober); ok {
		checkClass(t, "Probe", prober.Probe(t.Context(), other), true)
		for _, place := range r.places() {
			if err := prober.Probe(t.Context(), place); err != nil {
				t.Errorf("Probe(%+v): %v", place, err)
			}
		}
		if posted := r.fake.Messages(); len(posted) > 0 {
			t.Errorf("Probe posted %+v", posted)
		}
	}
	checkClass(t, "Send", <-r.sendInBackground(t.Context(), other), true)
	r.Send(r.dm(), Card("make deploy"))
}

func cancelledSendLeaksNothing(t *testing.T, r *Rig) {
	r.fake.Fail(Fault{Kind: Hang, Times: 1})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := r.sendInBackground(ctx, r.dm())
	r.fake.AwaitAttempts(t, 1)
	cancel()
	err := receive(t, result, "Send to return after its context ended")
	checkClass(t, "a cancelled Send", err, false)
	r.CheckNoSecret(fmt.Sprintf("%+v", err))
	r.fake.Heal()
	r.Send(r.dm(), Card("make deploy"))
}

func revokedIsPermanent(t *testing.T, r *Rig) {
	r.fake.Fail(Fault{Kind: Revoked})
	check := func(what string, err error) {
		checkClass(t, what, err, true)
		r.CheckNoSecret(fmt.Sprintf("%+v", err))
	}
	// A first 401 may only mean that a cached access token has run out.
	<-r.sendInBackground(t.Context(), r.dm())
	check("Send", <-r.sendInBackground(t.Context(), r.dm()))

	r.close()
	r.open()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	_, err := r.Adapter.Login(ctx)
	check("Login", err)
	if listener, ok := r.Adapter.(chat.Listener); ok {
		check("Listen", listener.Listen(ctx, r.receive, func() { t.Error("ready with revoked credentials") }))
	}
}

func fileArrives(t *testing.T, r *Rig) {
	if r.Adapter.Traits().MaxFile == 0 {
		t.Skip("the platform takes no attachments")
	}
	send := func(to chat.Address) (chat.Message, error) {
		m := Plain("The change to <!here> @everyone *a_b_c*.go")
		m.File = &chat.File{Name: "change-k7m2.diff", Text: strings.Repeat("+\tnaïve 日本語 ```\n", 1000)}
		_, err := r.Adapter.Send(t.Context(), to, m)
		return m, err
	}
	for _, place := range r.places() {
		m, err := send(place)
		if err != nil {
			t.Fatal(err)
		}
		shown := r.fake.Await(t, func(shown Message) bool { return shown.To == place })
		r.checkShows(shown, m)
		if shown.File != *m.File {
			t.Errorf("in %+v the file is %q, with %d bytes", place, shown.File.Name, len(shown.File.Text))
		}
	}
	for _, kind := range []FaultKind{ServerError, Refused} {
		r.fake.Fail(Fault{Kind: kind, Times: 1})
		_, err := send(r.dm())
		checkClass(t, "sending a file", err, kind == Refused)
		r.CheckNoSecret(fmt.Sprintf("%+v", err))
	}
}

func timeIsLocal(t *testing.T, r *Rig) {
	if !r.Adapter.Traits().LocalTime {
		t.Skip("the platform shows no local times")
	}
	card := Card("make deploy")
	card.Time = &chat.Time{Label: "Expires", At: time.Unix(1_800_000_000, 0).In(time.FixedZone("", 3600))}
	ref, shown := r.Send(r.dm(), card)
	r.checkShows(shown, card)
	if !shown.Time.Equal(card.Time.At) || strings.Count(shown.Text, "Expires") != 2 {
		t.Errorf("the card shows %s in %q", shown.Time, shown.Text)
	}
	closed := r.edit(r.Adapter.(chat.Editor), ref, shown.ID, Plain("Denied"))
	if !closed.Time.IsZero() {
		t.Errorf("the closed card still shows %s", closed.Time)
	}
}

// rateIsAWait makes every call of a card's life past the limit. None may be dropped in silence.
// checkRateRefusal wants the error of a call that went over a rate, which the fake enforces in its platform's own way.
func (r *Rig) checkRateRefusal(t *testing.T, what string, err error) {
	t.Helper()
	checkClass(t, what, err, false)
	if _, wait := chat.Classify(err); wait < time.Minute && !r.fake.Quirks().NamesNoWait {
		t.Errorf("%s: waits %v after %v, and the platform asked for an hour", what, wait, err)
	}
}

func rateIsAWait(t *testing.T, r *Rig) {
	card := Card("make deploy")
	r.fake.LimitAccount(chat.Rate{Every: time.Hour, Burst: 2})
	ref, _ := r.Send(r.dm(), card)
	if reactor, ok := r.Adapter.(chat.Reactor); ok {
		r.checkRateRefusal(t, "React, of which one call is within the limit", reactor.React(t.Context(), ref, card.Actions))
		r.checkRateRefusal(t, "taking the reactions off", reactor.React(t.Context(), ref, nil))
	} else {
		r.Send(r.dm(), Card("make test"))
	}
	r.checkRateRefusal(t, "Send", <-r.sendInBackground(t.Context(), r.dm()))
	if editor, ok := r.Adapter.(chat.Editor); ok {
		r.checkRateRefusal(t, "Edit", editor.Edit(t.Context(), ref, Plain("Denied")))
	}
}

func chatRateIsForOneChat(t *testing.T, r *Rig) {
	r.fake.LimitChats(chat.Rate{Every: time.Hour, Burst: 1})
	places := []chat.Address{r.dm(), r.fake.Group(0)}
	for _, place := range places {
		r.Send(place, Card("make deploy"))
		r.checkRateRefusal(t, "a second Send to one chat", <-r.sendInBackground(t.Context(), place))
	}
	if posted := r.fake.Messages(); len(posted) != len(places) {
		t.Errorf("%d chats took %d messages", len(places), len(posted))
	}
}
