//go:build linux

package sandbox

import (
	"bytes"
	"context"
	"encoding/gob"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"time"

	"approvalbot/agents/runner"
	"approvalbot/core/client"
	"approvalbot/core/wire"
)

// withdrawTimeout is how long the gateway gets to hear of what has ended.
const withdrawTimeout = 3 * time.Second

// leftovers are what is open while a sandbox runs.
type leftovers struct {
	StateDir string
	Visit    visit
	// Session is the one that the launcher made up, if the user named none.
	Session *wire.Caller
	// Cards are the paths in the API of the requests and questions that may still be waiting.
	Cards map[string]bool
}

// close ends them all. What the gateway does not hear of expires by itself.
func (o *leftovers) close(gateway *client.Client) {
	o.Visit.end()
	ctx, cancel := context.WithTimeout(context.Background(), withdrawTimeout)
	defer cancel()
	for path := range o.Cards {
		_, _ = gateway.Relay(ctx, client.Relayed{Method: http.MethodPost, Path: path + "/cancel"})
	}
	if o.Session != nil {
		_, _ = gateway.Tell(ctx, wire.SessionEvent{Caller: *o.Session, Event: wire.Closed})
	}
}

// cleanup closes a sandbox's leftovers however the launcher ends. It keeps a copy of them in
// memory that it shares with a watcher, which runs CleanupCommand if the launcher is killed.
type cleanup struct {
	mu      sync.Mutex
	open    leftovers
	shared  *os.File
	watcher *exec.Cmd
	// held keeps the watcher waiting. Init holds it too, so the visit does not end before the sandbox has.
	held *os.File
}

// startCleanup begins the visit, and starts the watcher.
func startCleanup(p *plan, open leftovers) (c *cleanup, err error) {
	open.Visit, err = beginVisit(open.StateDir, p.project.root)
	if err != nil {
		return nil, err
	}
	c = &cleanup{open: open}
	c.shared, err = memoryFile("")
	if err != nil {
		return nil, err
	}
	c.share()
	c.watcher, c.held, err = runner.Watch([]string{p.self, CleanupCommand}, os.Environ(), c.shared)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// share overwrites the copy in one write, so that a kill does not leave half of it. A reader ignores what follows it.
func (c *cleanup) share() {
	var encoded bytes.Buffer
	_ = gob.NewEncoder(&encoded).Encode(c.open) // every member can be encoded
	_, _ = c.shared.WriteAt(encoded.Bytes(), 0) // without it, cards only stay until they expire
}

// noteCard records whether the request or the question at a path may still be waiting.
func (c *cleanup) noteCard(path string, waiting bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open.Cards[path] = true
	if !waiting {
		delete(c.open.Cards, path)
	}
	c.share()
}

// noteTicket records a ticket's card, if it has one, until the function that it returns is called.
func (c *cleanup) noteTicket(ticket *client.Ticket) (ended func()) {
	if ticket.Approval == nil {
		return func() {}
	}
	path := approvalPath(ticket.Approval)
	c.noteCard(path, true)
	return func() { c.noteCard(path, false) }
}

// finish is the launcher's own way of ending.
func (c *cleanup) finish(gateway *client.Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open.close(gateway)
	_ = c.watcher.Process.Kill() // somebody else may have killed it
	_ = c.watcher.Wait()
	c.held.Close()
	c.shared.Close()
}

// cleanUpAfterKill is CleanupCommand.
func cleanUpAfterKill() error {
	var open leftovers
	if err := gob.NewDecoder(os.NewFile(3, "leftovers")).Decode(&open); err != nil {
		return errOwnCommand
	}
	gateway, err := client.FromEnv(open.StateDir, os.Getenv(client.TokenEnv))
	if err != nil {
		return err
	}
	open.close(gateway)
	return nil
}
