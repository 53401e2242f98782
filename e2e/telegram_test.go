package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

// promptFor waits for the open prompt that shows text, in any chat.
func promptFor(tb testing.TB, fake adaptertest.Stage, text string) adaptertest.Message {
	tb.Helper()
	return fake.Await(tb, func(m adaptertest.Message) bool {
		return strings.Contains(m.Text, text) && strings.Contains(m.Text, "Expires")
	})
}

// awaitEdit waits until a card shows text and has no buttons.
func awaitEdit(tb testing.TB, fake adaptertest.Stage, card adaptertest.Message, text string) adaptertest.Message {
	tb.Helper()
	return fake.Await(tb, func(m adaptertest.Message) bool {
		return m.ID == card.ID && len(m.Buttons) == 0 && strings.Contains(m.Text, text)
	})
}

func TestAllowOnceRunsTheCommandAndClosesTheCard(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	run := g.Bot("run", "--", "touch", "x")
	card := promptFor(t, tg, "touch x")
	if card.To != (chat.Address{User: tg.User(0)}) {
		t.Errorf("the card went to %+v", card.To)
	}

	if answer := tg.Press(tg.User(1), card, "Allow once").AwaitAnswer(t); !strings.Contains(answer, "not allowed") {
		t.Errorf("a stranger was told %q", answer)
	}
	g.Bot("pending").Expect(0, "touch x")
	if g.Exists("x") {
		t.Fatal("a stranger's tap ran the command")
	}

	tg.Press(tg.User(0), card, "Allow once")
	run.Expect(0, "telegram")
	if !g.Exists("x") {
		t.Error("the command did not run")
	}
	awaitEdit(t, tg, card, "Allowed once by")
	if answer := tg.Press(tg.User(0), card, "Deny").AwaitAnswer(t); !strings.Contains(answer, "Already decided") || !strings.Contains(answer, "Allowed once") {
		t.Errorf("a late tap was told %q", answer)
	}
}

func TestDenialExpiryAndARefusedCardRunNothing(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	run := g.Bot("run", "--", "touch", "denied")
	card := promptFor(t, tg, "touch denied")
	tg.Press(tg.User(0), card, "Deny")
	run.Expect(77, "Denied by")
	awaitEdit(t, tg, card, "Denied by")

	g.Bot("run", "--timeout", "50ms", "--", "touch", "expired").Expect(75, "expired")

	tg.Fail(adaptertest.Fault{Kind: adaptertest.Refused})
	g.Bot("run", "--", "touch", "undelivered").Expect(75, "could not be delivered", "blocked")
	if left, _ := os.ReadDir(g.Work); len(left) > 0 {
		t.Errorf("something ran: %v", left)
	}
}

func TestTheOldButtonWorksAfterAKillAndTheCommandRunsOnce(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	run := g.Bot("run", "--shell", "echo ran >> count")
	card := promptFor(t, tg, "echo ran")
	run.AwaitStderr("telegram")
	g.Process.Kill()
	g.Serve()
	tg.Press(tg.User(0), card, "Allow once")
	run.Expect(0)
	if count, _ := os.ReadFile(g.Path("count")); string(count) != "ran\n" {
		t.Errorf("the file holds %q", count)
	}
	awaitEdit(t, tg, card, "Allowed once")
}

func TestACardOutlastsTelegramsErrorsAndNoTokenIsLogged(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	tg.Fail(adaptertest.Fault{Kind: adaptertest.ServerError, Times: 1})
	tg.Fail(adaptertest.Fault{Kind: adaptertest.Dropped, Times: 1})
	tg.Fail(adaptertest.Fault{Kind: adaptertest.RateLimited, Times: 1, Wait: time.Second})
	ask := g.Bot("ask", "--title", "Ship it", "--description", "with "+telegramtest.Token)
	card := promptFor(t, tg, "Ship it")
	tg.Type(tg.User(0), chat.Address{}, "/approve "+idOn(t, card)+" allow-once")
	ask.Expect(0)
	history := g.Bot("history", "--json").Expect(0, `"channel": "telegram"`, `"user": "`+string(tg.User(0))+`"`).Stdout
	if seen := card.Text + history + g.Process.Stderr.String(); strings.Contains(seen, telegramtest.Token) {
		t.Errorf("the bot token leaked:\n%s", seen)
	}
}

// idOn returns the short id that a card shows.
func idOn(tb testing.TB, card adaptertest.Message) string {
	tb.Helper()
	match := regexp.MustCompile(`/approve\S* (\w{8})`).FindStringSubmatch(card.Text)
	if match == nil {
		tb.Fatalf("no id on the card:\n%s", card.Text)
	}
	return match[1]
}

func TestFiftyOppositeAnswersHaveOneWinnerOnEveryCard(t *testing.T) {
	t.Parallel()
	tg := telegramtest.New(t)
	approvers := make([]approval.UserID, 10)
	for i := range approvers {
		approvers[i] = tg.User(i)
	}
	g := bottest.Start(t, "channels: {telegram: "+tg.Config(approvers...)+"}")
	run := g.Bot("run", "--", "touch", "x")
	cards := make([]adaptertest.Message, len(approvers))
	for i, user := range approvers {
		cards[i] = tg.Await(t, adaptertest.Containing(chat.Address{User: user}, "touch x"))
	}

	id := approval.ID(idOn(t, cards[0]))
	var winners atomic.Int32
	var answering sync.WaitGroup
	for i := range 50 {
		decision := []approval.Decision{approval.AllowOnce, approval.Deny}[i%2]
		answering.Go(func() {
			if i < 40 {
				if told := tg.Press(approvers[i%10], cards[i%10], decision.Label()).AwaitAnswer(t); !strings.Contains(told, "Already decided") {
					winners.Add(1)
				}
			} else if outcome, err := g.Admin.Decide(t.Context(), id, wire.Answer{Decision: decision}); err != nil || outcome.Applied {
				winners.Add(1)
			}
		})
	}
	answering.Wait()

	record, err := g.Admin.Get(t.Context(), id, 0)
	if err != nil || winners.Load() != 1 {
		t.Fatalf("%d winners, %v", winners.Load(), err)
	}
	allowed := record.Status == approval.Allowed
	if status := run.Wait().Status; (status == 0) != allowed || g.Exists("x") != allowed {
		t.Errorf("the request is %s and the run exited %d", record.Status, status)
	}
	for _, c := range cards {
		awaitEdit(t, tg, c, wording.Outcome(record))
	}
}

func TestTheFirstLineTellsProjectsApart(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for _, project := range []string{"shop", "blog"} {
		g.Write(project+"/.git/HEAD", "ref: refs/heads/main\n")
		g.Write(project+"/src/file", "")
		g.Bot("run", "--agent", "claude", "--cwd", project+"/src", "--", "touch", "x")
		first, _, _ := strings.Cut(promptFor(t, tg, project).Text, "\n")
		if !strings.Contains(first, "claude") || !strings.Contains(first, host[:min(len(host), 30)]) || !strings.HasSuffix(first, "/"+project) {
			t.Errorf("the first line is %q", first)
		}
	}
}

func TestANamedAccountPostsInItsForumTopic(t *testing.T) {
	t.Parallel()
	primary, ops := telegramtest.New(t), telegramtest.New(t)
	topic := ops.Thread(0)
	g := bottest.Start(t, fmt.Sprintf(`channels: {telegram: {accounts: {default: %s, "ops-bot": %s}}},
		approvals: {exec: {enabled: true, mode: "targets", targets: [{channel: "telegram", accountId: "ops-bot", to: %s, threadId: %s}]}}`,
		primary.Config(primary.User(0)), ops.Config(ops.User(1)), topic.Room, topic.Thread))
	run := g.Bot("run", "--", "touch", "x")
	inTopic, inDM := ops.Await(t, adaptertest.Containing(topic, "touch x")), promptFor(t, primary, "touch x")

	// An approver of one account is a stranger on the other.
	if told := ops.Press(primary.User(0), inTopic, "Allow once").AwaitAnswer(t); !strings.Contains(told, "not allowed") {
		t.Errorf("told %q", told)
	}
	ops.Press(ops.User(1), inTopic, "Allow once")
	run.Expect(0)
	awaitEdit(t, ops, inTopic, "Allowed once")
	awaitEdit(t, primary, inDM, "Allowed once")
}

func TestANewOperatorTokenIsAnnouncedToTheOwners(t *testing.T) {
	t.Parallel()
	tg := telegramtest.New(t)
	g := bottest.New(t, fmt.Sprintf(`channels: {telegram: %s}, commands: {ownerAllowFrom: ["telegram:%s"]}`, tg.Config(), tg.User(0)))
	secret := g.Token("--name", "while-it-was-down")
	g.Serve()
	if m := tg.Await(t, adaptertest.Containing(chat.Address{User: tg.User(0)}, "while-it-was-down")); strings.Contains(m.Text, secret) {
		t.Error("the announcement holds the secret")
	}
}
