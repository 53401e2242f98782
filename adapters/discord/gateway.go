package discord

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"

	"github.com/bwmarrin/discordgo"
	"github.com/coder/websocket"

	"approvalbot/adapters/internal/eventsocket"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/chat"
)

// session is what Discord said when the present session began. It is stored, so that
// a restart resumes it, which costs no identify and brings what was missed.
type session struct {
	eventsocket.Session
	ResumeURL            string
	BotID, ApplicationID string
}

// listener is one run of Listen. Its tasks run under ctx, and so survive a connection.
type listener struct {
	*adapter
	ctx   context.Context
	sink  chat.Sink
	tasks sync.WaitGroup
}

// Listen does not use discordgo.Session, which cannot be cancelled, hides close
// codes and ignores the address for resuming.
func (a *adapter) Listen(ctx context.Context, sink chat.Sink, ready func()) error {
	l := &listener{adapter: a, ctx: ctx, sink: sink}
	defer l.tasks.Wait()
	if a.session.ID == "" {
		if err := a.Load(ctx, a.sessionKey(), &a.session); err != nil {
			return err
		}
	}
	registering, stop := context.WithCancel(ctx)
	defer stop()
	begin := sync.OnceFunc(func() {
		id := a.session.ApplicationID
		l.tasks.Go(func() { a.registerCommands(registering, id) })
		ready()
	})
	for {
		live := false
		err := l.connect(func() {
			live = true
			begin()
		})
		// Discord moves every connection now and then, which is no failure.
		if !live || !errors.Is(err, eventsocket.ErrReconnect) {
			return httpapi.Scrub(l.ended(err, live), a.token)
		}
	}
}

// sessionKey has the API's root, so that the token goes to no address that another server named.
func (a *adapter) sessionKey() string { return "session " + a.root }

// saveSession stores the session as far as an event. If that fails, a restart only repeats events or begins a new session.
func (l *listener) saveSession(sequence int64) {
	saved := l.session
	saved.Sequence = sequence
	if err := l.Save(context.WithoutCancel(l.ctx), l.sessionKey(), saved); err != nil {
		l.Log.Warn("could not store the session", "error", err)
	}
}

func (l *listener) connect(ready func()) error {
	gateway := struct {
		URL string `json:"url"`
	}{l.session.ResumeURL}
	if l.session.ID == "" || gateway.URL == "" {
		if _, err := l.call(l.ctx, request{method: http.MethodGet, path: "gateway", result: &gateway}); err != nil {
			return fmt.Errorf("finding Discord's gateway: %w", err)
		}
	}
	token := "Bot " + string(l.token)
	link := eventsocket.Link{
		Client: l.HTTP, Log: l.Log, URL: strings.TrimSuffix(gateway.URL, "/") + "/?v=" + discordgo.APIVersion + "&encoding=json",
		Session: &l.session.Session, Token: token, Take: l.dispatch, Ready: ready, BeforeIdentify: l.beforeIdentify,
		Identify: discordgo.Identify{
			Token:          token,
			Properties:     discordgo.IdentifyProperties{OS: runtime.GOOS, Browser: "approvalbot"},
			LargeThreshold: 50,
			Intents:        discordgo.IntentGuildMessages | discordgo.IntentDirectMessages,
		},
	}
	return link.Run(l.ctx)
}

// ended classes the end of a connection, and forgets a session that cannot be resumed.
func (l *listener) ended(err error, live bool) error {
	switch code := websocket.CloseStatus(err); {
	case code == 4004:
		return chat.Permanent(errors.New(badToken))
	case code >= 4010 && code <= 4014:
		return chat.Permanent(fmt.Errorf("refused by Discord: %w", err))
	case code == 4007, code == 4009, code != -1 && !live, errors.Is(err, eventsocket.ErrInvalidSession):
		l.session.ID = ""
		l.saveSession(0)
	case errors.Is(err, eventsocket.ErrUnreachable):
		l.session.ResumeURL = "" // that server may be gone
	}
	return err
}
