package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/config"
	"approvalbot/core/config/configtest"
	"approvalbot/core/fault"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/wire"
)

var (
	admin = auth.Caller{Token: auth.Token{ID: "t-admin", Name: "root", Scope: auth.Admin}, Via: "cli"}
	agent = auth.Caller{Token: auth.Token{ID: "t-agent", Name: "agent", Scope: auth.Request, Agent: "main"}, Via: "api"}
)

// post is a message in the world's chats.
type post struct {
	chat.Message
	account chat.Account
	to      chat.Address
	ref     chat.Ref
	at      time.Time
}

// world is a whole gateway on a virtual clock, with chats in memory.
type world struct {
	*Gateway
	t   *testing.T
	dir string

	mu    sync.Mutex
	posts []post
	sinks map[approval.Channel]chat.Sink
	// fail, if set, is asked before each send and edit.
	fail func(to chat.Address) error
	// noEdits refuses every edit for good, so that cards are closed by a reply.
	noEdits bool
	// sent, if set, runs after a message has arrived and before its sender knows.
	sent func(post)
}

// inWorld runs test with a gateway whose config has the given members.
func inWorld(t *testing.T, members string, test func(*testing.T, *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, dir: t.TempDir(), sinks: map[approval.Channel]chat.Sink{}}
		w.configure(members)
		w.restart()
		t.Cleanup(func() {
			_ = w.Close()
			time.Sleep(time.Minute) // lets the timers of abandoned retries run out
		})
		test(t, w)
	})
}

func (w *world) configure(members string) {
	w.must(os.WriteFile(filepath.Join(w.dir, "config.json5"), []byte("{"+members+"}"), 0o600))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) restart() {
	w.t.Helper()
	if w.Gateway != nil {
		w.must(w.Close())
	}
	platforms := configtest.Env(nil).Platforms
	for _, platform := range platforms {
		configured := platform.New
		platform.New = func(s chat.Setup) (chat.Adapter, error) {
			adapter, err := configured(s)
			memory := memoryAdapter{adapter, w, s.Account}
			if err != nil || !adapter.Traits().Buttons {
				return memory, err
			}
			return editingAdapter{memory}, nil
		}
	}
	w.Gateway = &Gateway{Options: Options{
		FindConfig: func() (string, error) { return filepath.Join(w.dir, "config.json5"), nil },
		StateDir:   filepath.Join(w.dir, "state"), Platforms: platforms, Log: slog.New(slog.DiscardHandler),
	}}
	w.must(w.start(context.Background(), func(*config.Config) ([]func(context.Context), error) { return nil, nil }))
	synctest.Wait()
}

func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) failWith(fail func(chat.Address) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fail = fail
}

type memoryAdapter struct {
	chat.Adapter
	w       *world
	account chat.Account
}

func (a memoryAdapter) Traits() chat.Traits {
	traits := a.Adapter.Traits()
	traits.MaxText, traits.PerGroup = 2000, chat.Rate{Every: 3 * time.Second, Burst: 2}
	return traits
}

// errOffline, from fail, also keeps an account from connecting.
var errOffline = errors.New("no network")

func (a memoryAdapter) Listen(ctx context.Context, sink chat.Sink, ready func()) error {
	if err := a.w.refusal(chat.Address{}); errors.Is(err, errOffline) {
		return err
	}
	a.w.mu.Lock()
	a.w.sinks[a.account.Channel] = sink
	a.w.mu.Unlock()
	ready()
	<-ctx.Done()
	return nil
}

func (w *world) refusal(to chat.Address) error {
	w.mu.Lock()
	fail := w.fail
	w.mu.Unlock()
	if fail == nil {
		return nil
	}
	return fail(to)
}

func (a memoryAdapter) Send(_ context.Context, to chat.Address, m chat.Message) (chat.Ref, error) {
	if err := a.w.refusal(to); err != nil {
		return "", err
	}
	a.w.mu.Lock()
	p := post{m, a.account, to, chat.Ref(strconv.Itoa(len(a.w.posts))), time.Now()}
	a.w.posts = append(a.w.posts, p)
	sent := a.w.sent
	a.w.mu.Unlock()
	if sent != nil {
		sent(p)
	}
	return p.ref, nil
}

type editingAdapter struct{ memoryAdapter }

func (a editingAdapter) Edit(_ context.Context, ref chat.Ref, m chat.Message) error {
	if err := a.w.refusal(a.w.reread(post{ref: ref}).to); err != nil {
		return err
	}
	a.w.mu.Lock()
	defer a.w.mu.Unlock()
	if a.w.noEdits {
		return chat.Permanent(errors.New("it is too old to edit"))
	}
	at, err := strconv.Atoi(string(ref))
	a.w.posts[at].Message = m
	return err
}

// reread returns a post as it is now.
func (w *world) reread(p post) post {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.posts[slices.IndexFunc(w.posts, func(other post) bool { return other.ref == p.ref })]
}

// chat returns the messages that a user or a "#room" has.
func (w *world) chat(name string) []post {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.posts), func(p post) bool { return string(p.to.User)+string(p.to.Room) != name })
}

// last returns the newest message in a chat, which must hold the texts.
func (w *world) last(name string, texts ...string) post {
	w.t.Helper()
	posts := w.chat(name)
	if len(posts) == 0 {
		w.t.Fatalf("%s has no message", name)
	}
	w.holds(posts[len(posts)-1].Text(), texts...)
	return posts[len(posts)-1]
}

func (w *world) holds(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

func (w *world) emit(channel approval.Channel, event chat.Event) chat.Reply {
	w.t.Helper()
	w.mu.Lock()
	sink := w.sinks[channel]
	w.mu.Unlock()
	reply, err := sink(context.Background(), event)
	w.must(err)
	return reply
}

// press returns what the presser is told.
func (w *world) press(user approval.UserID, p post, label string) string {
	w.t.Helper()
	at := slices.IndexFunc(p.Actions, func(a chat.Action) bool { return strings.Contains(a.Label, label) })
	if at < 0 {
		w.t.Fatalf("no %q among %v", label, p.Actions)
	}
	press := chat.Press{Token: p.Actions[at].Token, On: p.ref}
	return w.emit(p.account.Channel, chat.Event{From: chat.Sender{ID: user}, In: p.to, Input: press, Inline: true}).Message.Text()
}

// say types in a "#room", or with no room in the user's DM.
func (w *world) say(channel approval.Channel, user approval.UserID, room chat.RoomID, format string, args ...any) {
	w.t.Helper()
	in := chat.Address{Room: room}
	if room == "" {
		in.User = user
	}
	w.emit(channel, chat.Event{From: chat.Sender{ID: user}, In: in, Input: chat.Text{Body: fmt.Sprintf(format, args...)}})
	synctest.Wait()
}

// ask makes a direct request as the agent, after edits.
func (w *world) ask(command string, edits ...func(*core.Direct)) *approval.Record {
	w.t.Helper()
	record, err := w.try(agent, command, edits...)
	w.must(err)
	synctest.Wait()
	return record
}

func (w *world) try(caller auth.Caller, command string, edits ...func(*core.Direct)) (*approval.Record, error) {
	request := core.Direct{Ask: wire.Ask{Subject: approval.Subject{Kind: approval.Exec, Command: command, Cwd: "/srv/app"}}}
	for _, edit := range edits {
		edit(&request)
	}
	return w.Router.Create(context.Background(), caller, request)
}

func from(channel approval.Channel, to approval.Word) func(*core.Direct) {
	return func(d *core.Direct) { d.Origin = &approval.Origin{Channel: channel, To: to} }
}

// exec surveys a command, as bot run does.
func (w *world) exec(text string) wire.Exec {
	w.t.Helper()
	command := exchange.Command{Text: text, Cwd: filepath.Join(w.dir, "work")}
	machine := host.New(func(name string) string { return map[string]string{"PATH": "/usr/bin:/bin"}[name] })
	w.must(os.MkdirAll(command.Cwd, 0o700))
	return wire.Exec{Command: command, Facts: host.Survey(command, machine)}
}

// run puts a command to policy.
func (w *world) run(text string) wire.Ruling {
	w.t.Helper()
	ruling, err := w.Router.Exec(context.Background(), agent, w.exec(text), "")
	w.must(err)
	synctest.Wait()
	return ruling
}

// expect fails unless the request now has that status and cause.
func (w *world) expect(r *approval.Record, status approval.Status, cause approval.Cause) *approval.Record {
	w.t.Helper()
	synctest.Wait()
	now, err := w.Router.Get(context.Background(), admin, r.ID)
	w.must(err)
	if now.Status != status || now.Cause != cause {
		w.t.Fatalf("%q is %s (%s), want %s (%s)", r.Summary(), now.Status, now.Cause, status, cause)
	}
	return now
}

func (w *world) refused(code fault.Code, err error) {
	w.t.Helper()
	if fault.CodeOf(err) != code {
		w.t.Fatalf("got %v (%q), want %s", err, fault.CodeOf(err), code)
	}
}

func (w *world) decide(caller auth.Caller, r *approval.Record, decision approval.Decision) error {
	_, err := w.Router.Decide(context.Background(), caller, r.ID, wire.Answer{Decision: decision})
	return err
}
