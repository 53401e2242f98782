package hook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"approvalbot/core/client"
	"approvalbot/core/policy"
)

// reasonToPrompt says why a call goes to Claude Code's dialog, or nothing if the gateway settles it alone.
// Only a command can be tried without asking anybody. Any other change goes to the dialog,
// which closes by itself if policy has the answer.
func (g Gate) reasonToPrompt(ctx context.Context, act action) (string, error) {
	const lead = "approvalbot: answer here or in chat"
	switch {
	case act.tool.Call.Class == policy.ToolRead:
		return "", nil
	case act.command == nil:
		_, err := g.Gateway.Status(ctx)
		return lead, err
	}
	verdict, err := g.Gateway.Check(ctx, g.exec(*act.command))
	if err != nil || verdict.Outcome != policy.Ask {
		return "", err
	}
	return lead + "; " + verdict.Reason, nil
}

// raceDesk gates a call while Claude Code's dialog is open, and closes the request if the desk answers first.
//
// A no at the desk stops the hook with a signal. A yes tells it nothing, so the hook leaves a marker
// for the PostToolUse hook of the same call to remove, and meanwhile looks out for the dialog closing.
func (g Gate) raceDesk(ctx context.Context, k contract, c call, act action) (answer, error) {
	marker := markerPath(k, c)
	file, err := os.OpenFile(marker, os.O_CREATE|os.O_WRONLY|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return answer{}, fmt.Errorf("the hook cannot leave its marker: %w", err)
	}
	defer os.Remove(marker)
	defer file.Close()

	race, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer end(nil)
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) || errors.Is(context.Cause(ctx), errAgentGone) {
			end(context.Cause(ctx))
		}
		end(client.ErrAnsweredAtTerminal)
	})()
	closed := g.dialogClosed()
	answered := func() bool {
		_, err := os.Lstat(marker)
		return errors.Is(err, fs.ErrNotExist) || closed()
	}
	go watch(race, answered, func() { end(client.ErrAnsweredAtTerminal) })

	err = g.gate(race, c, act)
	if race.Err() != nil {
		err = context.Cause(race)
	}
	return answer{verdict: allow}, err
}

// dialogClosed returns a test of whether Claude Code has stopped waiting for the desk. Without it a card
// would stay live for as long as the command runs. The file that it reads is not documented, so it
// can only end a request early, and the marker does that work where the file is missing.
func (g Gate) dialogClosed() func() bool {
	dir := cmp.Or(g.getenv("CLAUDE_CONFIG_DIR"), filepath.Join(g.Host.Describe().Home, ".claude"))
	path := filepath.Join(dir, "sessions", g.getenv("CLAUDE_PID")+".json")
	opened := false
	closed := func() bool {
		var session struct{ Status string }
		data, err := os.ReadFile(path)
		if err != nil || json.Unmarshal(data, &session) != nil {
			return false
		}
		opened = opened || session.Status == "waiting"
		return opened && (session.Status == "busy" || session.Status == "idle")
	}
	closed() // a quick answer must not come before the first look
	return closed
}

func (g Gate) getenv(name string) string {
	for _, entry := range g.Environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// markerPath is the same for every event of one call. The dialog's event has no call id to use.
func markerPath(k contract, c call) string {
	identity := c.args.list()
	// The rest of these tools' arguments can be amended in the dialog.
	if t := k.tools[c.name]; c.args.has(t.command) || c.args.has(t.path) {
		identity = string(c.args[t.command]) + string(c.args[t.path])
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", c.session, c.name, identity))
	return filepath.Join(os.TempDir(), fmt.Sprintf("approvalbot-dialog-%x", sum[:16]))
}

// noteRan tells the hook that still waits on a call, if there is one, that the desk allowed it.
func noteRan(k contract, p payload) {
	if c, err := p.call(); err == nil {
		_ = os.Remove(markerPath(k, c)) // most calls have none
	}
}
