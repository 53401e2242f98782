package onboard

import (
	"context"
	"crypto/subtle"
	"errors"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/time/rate"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/internal/alarm"
)

const (
	codeLength = 8
	// Each sender has guessBurst wrong guesses, and one more after each guessEvery.
	// There is no shared allowance, which a stranger could use to keep the owner out.
	guessBurst = 5
	guessEvery = time.Minute
	// maxGuessers bounds the guesses that many accounts can make together.
	maxGuessers = 1000

	// A platform hands over its backlog just after connecting. That is over once it has been quiet this long.
	quiet      = 300 * time.Millisecond
	maxBacklog = 5 * time.Second
)

var (
	errExpired         = errors.New("the code expired before the bot received it; run `bot init` again for a new one")
	errTooManyGuessers = errors.New("too many people sent wrong codes; run `bot init` again for a new one")
)

// Pairing gives the bot to whoever sends it a one-time code in private.
type Pairing struct {
	// tell hears of attempts that did not count.
	tell func(from chat.Sender, what string)

	heard chan struct{}
	ended chan verdict

	mu sync.Mutex
	// code is empty before it is shown and after it is spent.
	code     string
	guessers map[approval.UserID]*rate.Limiter
}

type verdict struct {
	owner chat.Sender
	err   error
}

// NewPairing returns a Pairing that takes no code until Await.
func NewPairing(tell func(from chat.Sender, what string)) *Pairing {
	return &Pairing{tell: tell, heard: make(chan struct{}, 1), ended: make(chan verdict, 1), guessers: map[approval.UserID]*rate.Limiter{}}
}

// Await lets old messages pass, shows a new code, and returns who sent it back within its lifetime.
func (p *Pairing) Await(ctx context.Context, lifetime time.Duration, show func(code string)) (chat.Sender, error) {
	p.drain(ctx)
	if ctx.Err() != nil {
		return chat.Sender{}, context.Cause(ctx)
	}
	code := approval.NewID(approval.Exec).Short() // random, and easy to type
	p.setCode(code)
	defer p.setCode("")
	show(strings.ToUpper(code[:codeLength/2] + "-" + code[codeLength/2:]))
	select {
	case v := <-p.ended:
		return v.owner, v.err
	case <-time.After(lifetime):
		return chat.Sender{}, errExpired
	case <-ctx.Done():
		return chat.Sender{}, context.Cause(ctx)
	}
}

func (p *Pairing) drain(ctx context.Context) {
	for limit := time.After(maxBacklog); ; {
		select {
		case <-p.heard:
			continue
		case <-time.After(quiet):
		case <-limit:
		case <-ctx.Done():
		}
		return
	}
}

func (p *Pairing) setCode(code string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.code = code
}

// Sink is a chat.Sink. It tells a guesser nothing.
func (p *Pairing) Sink(_ context.Context, event chat.Event) (chat.Reply, error) {
	alarm.Poke(p.heard)
	if text, typed := event.Input.(chat.Text); typed && event.From.ID != "" {
		if what := p.try(event, asCode(text.Body)); what != "" {
			p.tell(event.From, what)
		}
	}
	if !event.Inline {
		return chat.Reply{}, nil
	}
	return chat.Reply{Message: chat.Message{Blocks: []chat.Block{{Text: "The bot is being set up, and nothing changed. Try again in a minute."}}}}, nil
}

// try returns why a guess did not count.
func (p *Pairing) try(event chat.Event, guess string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.code == "" || len(guess) != codeLength {
		return ""
	}
	allowance := p.guessers[event.From.ID]
	if allowance == nil {
		allowance = rate.NewLimiter(rate.Every(guessEvery), guessBurst)
		p.guessers[event.From.ID] = allowance
	}
	switch {
	case len(p.guessers) > maxGuessers:
		p.end(verdict{err: errTooManyGuessers})
	case !allowance.Allow():
	case subtle.ConstantTimeCompare([]byte(guess), []byte(p.code)) != 1:
		if allowance.Tokens() < 1 {
			return "sent too many wrong codes, and is ignored for a minute"
		}
		return "sent a wrong code"
	case !event.In.Direct():
		p.end(verdict{err: errors.New("the code was posted in a group, where others can read it; run `bot init` again, and send the new one in a direct chat")})
	default:
		p.end(verdict{owner: event.From})
	}
	return ""
}

func (p *Pairing) end(v verdict) {
	p.code = ""
	p.ended <- v
}

// asCode undoes what keyboards and copying do to a code, which may follow a command such as /start.
func asCode(text string) string {
	if command, rest, ok := strings.Cut(strings.TrimSpace(text), " "); ok && strings.HasPrefix(command, "/") {
		text = rest
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}
