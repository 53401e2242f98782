//go:build linux

package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/discord"
	"approvalbot/adapters/discord/discordtest"
	"approvalbot/adapters/msteams"
	"approvalbot/adapters/msteams/msteamstest"
	"approvalbot/adapters/slack"
	"approvalbot/adapters/slack/slacktest"
	"approvalbot/adapters/telegram"
	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/internal/bottest"
)

// Enough chats that the platforms' pacing is not what a run measures.
const (
	telegramAccounts = 4
	approvers        = 32
	groups           = 256
)

// database is a server that replicas share.
type database interface {
	Database() (url string)
	Start()
	Stop()
	Crash()
	FillDisk()
}

// account is one bot on one fake platform.
type account struct {
	adaptertest.Fake
	platform *chat.Platform
	id       approval.AccountID
}

// world is the gateways, their store and the platforms.
type world struct {
	t     *testing.T
	seed  uint64
	began time.Time
	// rand is the faults'. Each request has its own.
	rand *rand.Rand

	db       database
	storeURL string
	gateways []*bottest.Gateway
	accounts []account
	// ran holds a file for each time that a command ran.
	ran string

	// requests maps a tag to its *request.
	requests  sync.Map
	inflicted []episode
	reloads   int
	tally     tally
	// sabotage, if set, may tamper with a request after its requester has finished.
	sabotage func(*request)
}

func newWorld(t *testing.T, db database, seed uint64) *world {
	w := &world{t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), db: db, tally: tally{counts: map[string]int{}}}
	for i := range telegramAccounts {
		w.accounts = append(w.accounts, account{telegramtest.New(t), telegram.Platform, approval.AccountID(fmt.Sprint("bot", i))})
	}
	w.accounts = append(w.accounts,
		account{discordtest.New(t), discord.Platform, approval.DefaultAccount},
		account{slacktest.New(t), slack.Platform, approval.DefaultAccount},
		account{msteamstest.New(t), msteams.Platform, approval.DefaultAccount})

	replicas := 1
	if db != nil {
		w.storeURL, replicas = db.Database(), 2
	}
	for range replicas {
		w.gateways = append(w.gateways, bottest.Start(t, w.config()))
	}
	w.ran = w.gateways[0].Path("ran")
	if err := os.Mkdir(w.ran, 0o700); err != nil {
		t.Fatal(err)
	}
	var tails sync.WaitGroup
	t.Cleanup(tails.Wait)
	for _, a := range w.accounts {
		tails.Go(func() { _, _ = a.Wait(t.Context(), 0, w.noteCard) }) // until the test ends
	}
	w.began = time.Now()
	return w
}

// config gives each request one card, in the chat that it came from. Each reload changes a
// rule, and one account's approvers, which makes that account connect again.
func (w *world) config() string {
	byChannel := map[approval.Channel]string{}
	for n, a := range w.accounts {
		users := make([]approval.UserID, approvers)
		if w.reloads%len(w.accounts) == n {
			users = append(users, "")
		}
		for i := range users {
			users[i] = a.User(i)
		}
		config := strings.Replace(a.Config(users...), "execApprovals: {", `execApprovals: {target: "channel", `, 1)
		byChannel[a.platform.Name] += fmt.Sprintf("%s: %s,\n", a.id, config)
	}
	var channels string
	for name, accounts := range byChannel {
		channels += fmt.Sprintf("%s: {accounts: {\n%s}},\n", name, accounts)
	}
	members := `approvals: {exec: {enabled: true, mode: "session"}},` + "\nchannels: {\n" + channels + "},\n"
	members += fmt.Sprintf(`limits: {maxPendingPerAgent: 100000}, tools: {exec: {denylist: [{pattern: "unused%d"}]}},`, w.reloads)
	if w.storeURL != "" {
		members += fmt.Sprintf("store: {url: %q},", w.storeURL)
	}
	return members
}

var tagPattern = regexp.MustCompile(`soak\d{7}`)

// noteCard hands a request its first open card.
func (w *world) noteCard(m adaptertest.Message) bool {
	if r, ok := w.requests.Load(tagPattern.FindString(m.Text)); ok && len(m.Buttons) > 0 {
		r.(*request).noteCard(m)
	}
	return false
}

// anyGateway is a load balancer that has no health check.
func (w *world) anyGateway() *bottest.Gateway { return w.gateways[rand.N(len(w.gateways))] }

// now is the history's clock.
func (w *world) now() int64 { return int64(time.Since(w.began)) }

func (w *world) pause(d time.Duration) { _ = chat.Pause(w.t.Context(), d) } // the test's end cuts it short
