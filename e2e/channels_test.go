package e2e

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/signal/signaltest"
	"approvalbot/adapters/whatsapp/whatsapptest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/client"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

func allFakeChannels(tb testing.TB) (all []*fakeChannel) {
	for _, name := range channelNames {
		all = append(all, newFakeChannel(tb, name))
	}
	return all
}

func TestAnAnswerOnAnyChannelClosesAllTheOthers(t *testing.T) {
	t.Parallel()
	for i, name := range channelNames {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := allFakeChannels(t)
			g, answerer := startChatGateway(t, forwardToApprovers(all...), all...), all[i]
			rec := g.request(approval.Kinds[i%2], "make deploy", nil)
			prompts := make([]adaptertest.Message, len(all))
			for j, c := range all {
				prompts[j] = c.promptIn(t, c.dm(0), rec)
				if !strings.Contains(prompts[j].Text, "make deploy") || len(prompts[j].Fired) > 0 {
					t.Errorf("%s shows %q, and fired %q", c.platform.Name, prompts[j].Text, prompts[j].Fired)
				}
			}
			if len(rec.Deliveries) != len(all) {
				t.Errorf("the deliveries are %+v, want one for each channel", rec.Deliveries)
			}

			answerer.tap(answerer.User(0), prompts[i], rec, approval.AllowOnce)
			g.expectDecision(rec, approval.AllowOnce, answerer, 0)
			for j, c := range all {
				if closing := c.awaitClosing(t, prompts[j], rec, "Allowed once by"); !strings.Contains(closing.Text, name) {
					t.Errorf("%s does not say where it was answered: %q", c.platform.Name, closing.Text)
				}
			}
			late := all[(i+1)%len(all)]
			late.ask(t, 0, late.dm(0), "approve "+rec.ID.Short()+" deny", "Already decided")
			g.expectDecision(rec, approval.AllowOnce, answerer, 0)
		})
	}
}

func TestChatCommandsWorkAndRefuseStrangers(t *testing.T) {
	onEveryChannel(t, func(t *testing.T, c *fakeChannel) {
		g := startChatGateway(t, forwardToApprovers(c), c)
		rec := g.request(approval.Exec, "make deploy", nil)
		prompt := c.promptIn(t, c.dm(0), rec)

		c.ask(t, 1, c.dm(1), "whoami", string(c.User(1)))
		c.ask(t, 1, c.dm(1), "approve "+rec.ID.Short()+" allow-once", "not allowed to answer")
		if text := c.ask(t, 1, c.dm(1), "pending", "not allowed to see"); strings.Contains(text, "make deploy") {
			t.Errorf("a stranger was shown %q", text)
		}
		g.expectPending(rec)

		c.ask(t, 0, c.Group(0), "help", "whoami")
		if text := c.ask(t, 0, c.dm(0), "pending", "1 waiting"); !strings.Contains(text, rec.ID.Short()) || !strings.Contains(text, "make deploy") {
			t.Errorf("/pending says %q", text)
		}
		c.command(c.User(0), c.dm(0), "approve "+strings.ToUpper(rec.ID.Short()[:5])+" Deny use staging")
		g.expectDecision(rec, approval.Deny, c, 0)
		c.awaitClosing(t, prompt, rec, "use staging")
	})
}

func TestAStrangersTapInAGroupDecidesNothing(t *testing.T) {
	onEveryChannel(t, func(t *testing.T, c *fakeChannel) {
		g := startChatGateway(t, forwardTo(c.origin(c.Group(0))), c)
		rec := g.request(approval.Plugin, "Rotate the keys", nil)
		prompt := c.promptIn(t, c.Group(0), rec)
		tap := func() *adaptertest.Receipt { return c.tap(c.User(1), prompt, rec, approval.AllowOnce) }
		if c.Quirks().SilentAnswers {
			tap().AwaitAnswer(t)
		} else {
			c.reply(t, "not allowed", tap)
		}
		g.expectPending(rec)
		c.tap(c.User(0), prompt, rec, approval.Deny)
		g.expectDecision(rec, approval.Deny, c, 0)
	})
}

func TestWhoMayAnswerOnEachChannel(t *testing.T) {
	t.Parallel()
	const owner, listed, allowed, defaultTo, stranger = 0, 1, 2, 3, 4
	const approvers = "execApprovals.approvers"
	person := map[string]int{approvers: listed, "allowFrom": allowed, "dm.allowFrom": allowed, "defaultTo": defaultTo}
	for _, row := range []struct {
		channel, keys string
		exec, plugin  []int
	}{
		{"discord", approvers + " allowFrom", []int{listed}, []int{listed}},
		{"discord", "allowFrom defaultTo", []int{owner}, []int{owner}},
		{"telegram", approvers + " allowFrom", []int{listed}, []int{listed}},
		{"telegram", "allowFrom defaultTo", []int{owner}, []int{owner}},
		{"slack", approvers + " allowFrom defaultTo", []int{listed}, []int{allowed, defaultTo}},
		{"slack", "", []int{owner}, nil},
		{"matrix", approvers + " dm.allowFrom", []int{listed}, []int{allowed}},
		{"matrix", "dm.allowFrom", []int{allowed}, []int{allowed}},
		{"matrix", "", []int{owner}, nil},
		{"qqbot", approvers + " allowFrom", []int{listed}, []int{listed}},
		{"qqbot", "allowFrom", []int{allowed}, []int{allowed}},
		{"qqbot", "", []int{owner}, []int{owner}},
		{"whatsapp", "allowFrom defaultTo", []int{allowed}, []int{allowed}},
		{"signal", "allowFrom defaultTo", []int{allowed, defaultTo}, []int{allowed, defaultTo}},
		{"msteams", "allowFrom defaultTo", []int{allowed, defaultTo}, []int{allowed, defaultTo}},
		{"googlechat", "dm.allowFrom defaultTo", []int{allowed, defaultTo}, []int{allowed, defaultTo}},
		{"webhook", "allowFrom", []int{allowed}, []int{allowed}},
	} {
		t.Run(row.channel+" "+row.keys, func(t *testing.T) {
			t.Parallel()
			c := newFakeChannel(t, row.channel)
			c.keys = c.Config()
			c.wrap(withoutPacing)
			for key := range strings.FieldsSeq(row.keys) {
				value := adaptertest.List([]approval.UserID{c.User(person[key]), "*"})
				if key == "defaultTo" {
					value = fmt.Sprintf("%q", c.origin(c.dm(defaultTo)).To)
				}
				c.set(t, key, value)
			}
			g := startChatGateway(t, fmt.Sprintf("commands: {ownerAllowFrom: [%q]},", c.identity(owner))+forwardTo(c.origin(c.Group(0))), c)
			for kind, may := range map[approval.Kind][]int{approval.Exec: row.exec, approval.Plugin: row.plugin} {
				rec := g.request(kind, "first", nil)
				for user := range stranger + 1 {
					if !slices.Contains(may, user) {
						c.ask(t, user, c.dm(user), "approve "+rec.ID.Short()+" allow-once", "not allowed to answer")
					}
				}
				g.expectPending(rec)
				for i, user := range may {
					if i > 0 {
						rec = g.request(kind, "second", nil)
					}
					c.command(c.User(user), c.dm(user), "approve "+rec.ID.Short()+" allow-once")
					g.expectDecision(rec, approval.AllowOnce, c, user)
				}
			}
		})
	}
}

func TestOnlySomeChannelsLetACommanderTypeTheAnswerInTheRequestsOwnChat(t *testing.T) {
	onEveryChannel(t, func(t *testing.T, c *fakeChannel) {
		g := startChatGateway(t, fmt.Sprintf("commands: {allowFrom: {%s: [%q]}},", c.platform.Name, c.User(1)), c)
		rec := g.request(approval.Exec, "make deploy", c.origin(c.Group(0)))
		answer := "approve " + rec.ID.Short() + " allow-once"
		c.ask(t, 1, c.Group(1), answer, "not allowed to answer")
		if slices.Contains([]approval.Channel{"discord", "telegram", "qqbot"}, c.platform.Name) {
			c.ask(t, 1, c.Group(0), answer, "not allowed to answer")
			g.expectPending(rec)
			return
		}
		c.command(c.User(1), c.Group(0), answer)
		g.expectDecision(rec, approval.AllowOnce, c, 1)
	})
}

func TestARequesterMayNameAChatOnlyAfterAnApproverSpokeThere(t *testing.T) {
	onEveryChannel(t, func(t *testing.T, c *fakeChannel) {
		g := startChatGateway(t, `approvals: {exec: {enabled: true}},`, c)
		requester := client.Local(g.StateDir, "")
		defer requester.Close()
		expectRefused := func(in chat.Address) {
			t.Helper()
			if _, err := requester.Ask(t.Context(), wire.Ask{Subject: subjectOfKind(approval.Exec, "make", c.origin(in))}); fault.CodeOf(err) != fault.Forbidden {
				t.Fatalf("naming %+v: %v", in, err)
			}
		}
		expectRefused(c.dm(1))
		c.ask(t, 1, c.Group(0), "help", "whoami")
		expectRefused(c.Group(0))

		c.ask(t, 0, c.Group(0), "help", "whoami")
		ticket, err := requester.Ask(t.Context(), wire.Ask{Subject: subjectOfKind(approval.Exec, "make", c.origin(c.Group(0)))})
		if err != nil {
			t.Fatal(err)
		}
		c.promptIn(t, c.Group(0), ticket.Approval)
		expectRefused(c.Group(1))
	})
}

func TestARequestTokenCannotAimTheBotAtAnUnknownChat(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, `approvals: {exec: {enabled: true}}`)
	env := []string{"APPROVALBOT_URL=" + g.URL, "APPROVALBOT_TOKEN=" + g.Token("--scope", "request", "--agent", "ci")}
	run := []string{"run", "--channel", "telegram", "--to", string(tg.Group(0).Room), "--", "touch", "x"}
	g.BotWith(env, run...).Expect(77, "not a chat that the bot knows")

	tg.Type(tg.User(0), tg.Group(0), "/help")
	tg.Await(t, adaptertest.Containing(tg.Group(0), "/whoami"))
	running := g.BotWith(env, run...)
	tg.Press(tg.User(0), tg.Await(t, adaptertest.Containing(tg.Group(0), "touch x")), "Allow once")
	running.Expect(0)
}

func TestDiagnosticsFromAGroupGoByTheFirstOwnerRouteThatWorks(t *testing.T) {
	t.Parallel()
	dc, tg := newFakeChannel(t, "discord"), newFakeChannel(t, "telegram")
	startChatGateway(t, fmt.Sprintf("commands: {ownerAllowFrom: [%q, %q]},", dc.identity(0), tg.identity(0)), dc, tg)
	dc.Fail(adaptertest.Fault{Kind: adaptertest.Refused, To: dc.dm(0)})

	dc.ask(t, 1, dc.Group(0), "diagnostics", "for owners")
	dc.ask(t, 0, dc.Group(0), "diagnostics", "asked in private")
	tg.Press(tg.User(0), promptFor(t, tg, "/diagnostics"), "Allow once")
	report := tg.Await(t, adaptertest.Containing(tg.dm(0), "Result of /diagnostics"))
	if !strings.Contains(report.Text, "discord:default: connected") {
		t.Errorf("the report is %q", report.Text)
	}
	if posted := dc.Messages(); len(posted) > 0 {
		t.Errorf("Discord was sent %+v", posted)
	}
}

func TestExportTrajectorySendsTheChatsTimelineInPrivate(t *testing.T) {
	onEveryChannel(t, func(t *testing.T, c *fakeChannel) {
		g := startChatGateway(t, fmt.Sprintf("commands: {ownerAllowFrom: [%q]},", c.identity(0)), c)
		here := g.request(approval.Exec, "make here", c.origin(c.Group(0)))
		g.request(approval.Exec, "make elsewhere", c.origin(c.Group(1)))
		if _, err := g.admin.Decide(t.Context(), here.ID, wire.Answer{Decision: approval.Deny}); err != nil {
			t.Fatal(err)
		}

		c.ask(t, 0, c.Group(0), "export-trajectory", "asked in private")
		prompt := c.Await(t, adaptertest.Containing(c.dm(0), "export-trajectory"))
		waiting, err := g.admin.List(t.Context(), wire.Query{Status: approval.Pending})
		if err != nil {
			t.Fatal(err)
		}
		asked := slices.IndexFunc(waiting.Items, func(r *approval.Record) bool { return r.Kind == approval.Plugin })
		c.tap(c.User(0), prompt, waiting.Items[asked], approval.AllowOnce)
		text := c.Await(t, adaptertest.Containing(c.dm(0), "Result of")).Text
		if !strings.Contains(text, "make here") || !strings.Contains(text, "Denied") || strings.Contains(text, "elsewhere") {
			t.Errorf("the timeline is %q", text)
		}
		if slices.ContainsFunc(c.Messages(), adaptertest.Containing(c.Group(0), "Result of")) {
			t.Error("the group got the timeline")
		}
	})
}

func TestABrokenChannelDelaysNoOther(t *testing.T) {
	onEveryChannel(t, func(t *testing.T, broken *fakeChannel) {
		sound := newFakeChannel(t, "telegram")
		if broken.platform == sound.platform {
			sound = newFakeChannel(t, "discord")
		}
		answerWhileBroken := func(g *chatGateway) {
			rec := g.request(approval.Exec, "make deploy", nil)
			prompt := sound.promptIn(t, sound.dm(0), rec)
			sound.tap(sound.User(0), prompt, rec, approval.AllowOnce)
			g.expectDecision(rec, approval.AllowOnce, sound, 0)
			sound.awaitClosing(t, prompt, rec, "Allowed once")
			if posted := broken.Messages(); len(posted) > 0 {
				t.Errorf("the broken channel took %+v", posted)
			}
		}
		g := startChatGateway(t, forwardToApprovers(broken, sound), broken, sound)
		broken.Fail(adaptertest.Fault{Kind: adaptertest.Hang})
		g.request(approval.Exec, "make first", nil)
		broken.AwaitAttempts(t, 1)
		answerWhileBroken(g)
		g.stop()
		broken.Heal()

		broken.Fail(adaptertest.Fault{Kind: adaptertest.Revoked})
		g = startChatGateway(t, forwardToApprovers(broken, sound), broken, sound)
		answerWhileBroken(g)
		status, err := g.admin.Status(t.Context())
		if err != nil || status.Accounts[0].State != wire.Refused || status.Accounts[0].Error == "" || status.Accounts[1].State != wire.Connected {
			t.Errorf("health is %v, %v", status.Accounts, err)
		}
	})
}

func TestAReloadRetriesAnAccountThatWasRefused(t *testing.T) {
	t.Parallel()
	c := newFakeChannel(t, "telegram")
	c.Fail(adaptertest.Fault{Kind: adaptertest.Revoked})
	g := startChatGateway(t, "", c)
	c.Heal()
	if err := g.Reload(t.Context()); err != nil {
		t.Fatal(err)
	}
	c.ask(t, 0, c.dm(0), "help", "whoami")
}

func TestAReactionWithASkinToneAndATypedReplyEachSettleTheirOwnRequest(t *testing.T) {
	t.Parallel()
	for name, emoji := range map[string]string{"whatsapp": "👍🏽", "signal": "👍🏿", "matrix": "✅\uFE0F"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFakeChannel(t, name)
			g := startChatGateway(t, forwardToApprovers(c), c)
			first, second := g.request(approval.Exec, "make one", nil), g.request(approval.Exec, "make two", nil)
			one, two := c.promptIn(t, c.dm(0), first), c.promptIn(t, c.dm(0), second)

			c.reply(t, "Allowed once", func() *adaptertest.Receipt { return c.React(c.User(0), one, emoji) })
			g.expectDecision(first, approval.AllowOnce, c, 0)
			g.expectPending(second)
			c.ask(t, 0, c.dm(0), "approve "+second.ID.Short()+" deny", "Denied")
			g.expectDecision(second, approval.Deny, c, 0)
			c.awaitClosing(t, one, first, "Allowed once")
			c.awaitClosing(t, two, second, "Denied")
		})
	}
}

// slowSend holds back the result of each Send until the gateway has been handed an event.
type slowSend struct {
	chat.Adapter
	heard chan struct{}
}

func (s slowSend) Send(ctx context.Context, to chat.Address, m chat.Message) (chat.Ref, error) {
	ref, err := s.Adapter.Send(ctx, to, m)
	select {
	case <-s.heard:
	case <-ctx.Done():
	}
	return ref, err
}

func (s slowSend) Listen(ctx context.Context, sink chat.Sink, ready func()) error {
	return s.Adapter.(chat.Listener).Listen(ctx, func(ctx context.Context, event chat.Event) (chat.Reply, error) {
		close(s.heard)
		return sink(ctx, event)
	}, ready)
}

func TestAReactionCountsThoughItArrivesBeforeTheSendReturns(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"whatsapp", "signal", "matrix"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFakeChannel(t, name)
			c.wrap(func(a chat.Adapter) chat.Adapter { return slowSend{a, make(chan struct{})} })
			g := startChatGateway(t, forwardToApprovers(c), c)
			rec := g.request(approval.Exec, "make deploy", nil)
			c.tap(c.User(0), c.promptIn(t, c.dm(0), rec), rec, approval.AllowOnce)
			g.expectDecision(rec, approval.AllowOnce, c, 0)
		})
	}
}

func TestAPersonWithTwoIDsHasOneDirectChat(t *testing.T) {
	t.Parallel()
	for name, otherID := range map[string]func(approval.UserID) approval.UserID{
		"signal": signaltest.UUID,
		"whatsapp": func(number approval.UserID) approval.UserID {
			return approval.UserID(whatsapptest.LID(number).String())
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFakeChannel(t, name)
			byOtherID := c.origin(chat.Address{User: otherID(c.User(0))})
			g := startChatGateway(t, forwardTo(byOtherID, c.origin(c.dm(0))), c)
			if name == "whatsapp" { // which pairs the ids only when it meets the person
				c.ask(t, 0, c.dm(0), "help", "whoami")
			}
			eventually(t, "the look-up", func() bool { return g.Router.Config().Aliases.Other(c.platform.Name, c.User(0)) != "" })

			rec := g.request(approval.Exec, "make deploy", byOtherID)
			if len(rec.Deliveries) != 1 || rec.Deliveries[0].Style != approval.Card {
				t.Fatalf("the deliveries are %+v, want one card", rec.Deliveries)
			}
			c.tap(c.User(0), c.promptIn(t, c.dm(0), rec), rec, approval.AllowOnce)
			g.expectDecision(rec, approval.AllowOnce, c, 0)
		})
	}
}

func TestDiscordCardsOutliveEveryInteractionAndCloseOnExpiry(t *testing.T) {
	t.Parallel()
	c := newFakeChannel(t, "discord")
	g := startChatGateway(t, "", c)
	lasting := g.request(approval.Exec, "make deploy", nil)
	prompt := c.promptIn(t, c.dm(0), lasting)
	// A restart forgets every interaction and timer, as twenty minutes would.
	g.restart()
	c.tap(c.User(0), prompt, lasting, approval.AllowOnce)
	g.expectDecision(lasting, approval.AllowOnce, c, 0)
	c.awaitClosing(t, prompt, lasting, "Allowed once")

	ticket, err := g.admin.Ask(t.Context(), wire.Ask{Subject: subjectOfKind(approval.Exec, "make later", nil), Options: wire.Options{TimeoutMs: 3000}})
	if err != nil {
		t.Fatal(err)
	}
	prompt = c.promptIn(t, c.dm(0), ticket.Approval)
	if closed := c.awaitClosing(t, prompt, ticket.Approval, "expired"); closed.ID != prompt.ID {
		t.Errorf("the card itself was not closed: %+v", closed)
	}
}

func TestWhatIsWaitingIsListedInTheTerminalAndInChat(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	var waiting []*approval.Record
	for _, agent := range []approval.AgentID{"ci", "claude", "cron"} {
		ticket, err := g.Admin.Ask(t.Context(), wire.Ask{Subject: approval.Subject{Kind: approval.Exec, Command: "make for-" + string(agent), Agent: agent}})
		if err != nil {
			t.Fatal(err)
		}
		waiting = append(waiting, ticket.Approval)
	}
	tg.Type(tg.User(0), chat.Address{}, "/pending")
	inChat := tg.Await(t, adaptertest.Containing(chat.Address{User: tg.User(0)}, "3 waiting")).Text
	for _, listing := range []string{inChat, g.Bot("pending").Expect(0).Stdout} {
		for _, rec := range waiting {
			row := fmt.Sprintf(`(?m)^%s +%s +\d\w*s .*%s`, rec.ID.Short(), rec.Agent, rec.Command)
			if !regexp.MustCompile(row).MatchString(listing) {
				t.Errorf("no %q in:\n%s", row, listing)
			}
		}
	}
}

func TestALongCommandArrivesWholeBeforeItsCard(t *testing.T) {
	onEveryChannel(t, func(t *testing.T, c *fakeChannel) {
		command, words := longCommand(40 << 10)
		rec := startWithApprovers(t, c, 1).request(approval.Exec, command, nil)
		awaitInEveryChat(t, c, 0, 1, rec, "approve "+rec.ID.Short())
		all := c.Messages()
		parts, card := all[:len(all)-1], all[len(all)-1]
		var whole strings.Builder
		for _, part := range parts {
			whole.WriteString(part.Text)
			if len(part.Buttons)+len(part.Fired) > 0 {
				t.Fatalf("a part has the buttons %v, and set off %q", part.Buttons, part.Fired)
			}
		}
		rest := whole.String()
		for _, word := range words {
			var found bool
			_, rest, found = strings.Cut(rest, word)
			if !found {
				t.Fatalf("%s is missing or out of order in %d parts", word, len(parts))
			}
		}
		if !strings.Contains(card.Text, "shortened") {
			t.Errorf("the card does not say that it is shortened: %.300q", card.Text)
		}
	})
}
