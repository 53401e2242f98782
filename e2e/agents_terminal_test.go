//go:build realservice

package e2e

import (
	"bytes"
	"regexp"
	"time"

	"github.com/creack/pty"

	"approvalbot/adapters/adaptertest"
)

// inTerminal makes the agent start in a terminal of its own, with its first prompt given.
func (r *agentRun) inTerminal() {
	terminal, tty, err := pty.Open()
	mustSucceed(r.t, err)
	r.t.Cleanup(func() {
		terminal.Close()
		tty.Close()
	})
	mustSucceed(r.t, pty.Setsize(terminal, &pty.Winsize{Rows: 40, Cols: 120}))
	r.terminal = terminal
	r.cmd.Args, r.cmd.Env = r.interactive(r.cmd.Args), append(r.cmd.Env, "TERM=xterm-256color")
	r.cmd.Stdin, r.cmd.Stdout, r.cmd.SysProcAttr.Setctty = tty, tty, true
}

var escapeSequence = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|[\]P_][^\a\x1b]*(\a|\x1b\\)|.)`)

// showTerminal copies what the agent draws to its Stdout as plain text, and answers the queries that it waits for.
func (r *agentRun) showTerminal() {
	chunk := make([]byte, 64<<10)
	for {
		n, err := r.terminal.Read(chunk)
		if err != nil {
			return
		}
		for query, answer := range map[string]string{"\x1b[6n": "\x1b[1;1R", "\x1b[c": "\x1b[?62c"} {
			if bytes.Contains(chunk[:n], []byte(query)) {
				_, _ = r.terminal.WriteString(answer)
			}
		}
		text := bytes.Fields(escapeSequence.ReplaceAll(chunk[:n], []byte(" ")))
		if len(text) > 0 {
			_, _ = r.agent.Stdout.Write(append(bytes.Join(text, []byte(" ")), ' '))
		}
	}
}

// pressUntil repeats a key until wait returns, because a dialog drops keys for a moment after it opens.
func (r *agentRun) pressUntil(key string, wait func()) {
	done := make(chan struct{})
	defer close(done)
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(500 * time.Millisecond):
				_, _ = r.terminal.WriteString(key)
			}
		}
	}()
	wait()
}

// answerAtDesk answers the agent's dialog with a key, which must close the card.
func (r *agentRun) answerAtDesk(card adaptertest.Message, key string) {
	r.pressUntil(key, func() { awaitEdit(r.t, r.tg, card, "at the terminal") })
}
