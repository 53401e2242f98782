//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"approvalbot/core/chat"
)

const (
	// firstChat is the first approver's id. The samples of a turn have a chat each and are
	// a gap apart, so that neither side's pacing of Telegram calls is what is timed.
	firstChat = 1001
	gap       = 100 * time.Millisecond
	// approvers is how many chats there are, and so how many samples a turn has.
	approvers = 20
	// chatPace outlasts the second that OpenClaw keeps between two calls to one chat.
	chatPace = 1500 * time.Millisecond

	settle      = 8 * time.Second
	manyClients = 32
	listed      = 10
	listings    = 9
	// patience is how long a part may take beyond its planned time.
	patience = 3 * time.Minute
)

// launch times fresh starts, and leaves the last one running.
func (o options) launch(ctx context.Context, e *entrant) (err error) {
	for n := 1; ; n++ {
		e.gateway, err = start(ctx, e.side, o.dir)
		if err != nil || !o.wants("start") {
			return err
		}
		e.note(startup, millis(e.gateway.startup))
		if n == o.starts {
			return nil
		}
		e.gateway.stop()
	}
}

func idle(ctx context.Context, e *entrant) error {
	if err := chat.Pause(ctx, settle); err != nil {
		return err
	}
	u, err := usageOf(e.gateway.cmd.Process.Pid)
	e.note(idleMemory, float64(u.resident)/(1<<20))
	return err
}

func chats(ctx context.Context, e *entrant) error {
	g := e.gateway
	agent, err := dial(ctx, g.port)
	if err != nil {
		return err
	}
	if len(e.samples[chatCPU]) == 0 { // warms up
		if _, _, err := approveInChats(ctx, g, agent); err != nil {
			return err
		}
	}
	before, err := usageOf(g.cmd.Process.Pid)
	if err != nil {
		return err
	}
	prompts, taps, err := approveInChats(ctx, g, agent)
	if err != nil {
		return err
	}
	after, err := usageOf(g.cmd.Process.Pid)
	e.note(chatCPU, millis(after.cpu-before.cpu)/approvers)
	for i := range approvers {
		e.note(firstCall, millis(prompts[i]))
		e.note(tapMedian, millis(taps[i]))
		e.note(tapP99, millis(taps[i]))
	}
	return err
}

// approveInChats asks in each chat, then allows each request by a tap, and returns once every card is edited and the chats have rested.
func approveInChats(ctx context.Context, g *gateway, agent *client) (prompts, taps []time.Duration, err error) {
	rooms := g.telegram.clear()
	calls := make([]string, len(rooms))
	for i, room := range rooms {
		prompted, params := &room.called, inChat(room.id)
		if g.timeCard {
			prompted = &room.carded
		}
		sent := time.Now()
		calls[i], err = agent.request(params)
		if err != nil {
			return nil, nil, err
		}
		if err := cmp.Or(prompted.await(ctx), agent.expect(calls[i], accepted), chat.Pause(ctx, gap)); err != nil {
			return nil, nil, err
		}
		prompts = append(prompts, prompted.at.Sub(sent))
	}
	if err := cmp.Or(rooms[len(rooms)-1].carded.await(ctx), chat.Pause(ctx, chatPace)); err != nil {
		return nil, nil, err
	}
	for i, room := range rooms {
		tapped, err := g.telegram.tap(ctx, room)
		if err == nil {
			err = agent.expect(calls[i], allowed)
		}
		taps = append(taps, time.Since(tapped))
		err = cmp.Or(err, chat.Pause(ctx, gap))
		if err != nil {
			return nil, nil, err
		}
	}
	for _, room := range rooms {
		err = cmp.Or(err, room.edited.await(ctx))
	}
	return prompts, taps, cmp.Or(err, chat.Pause(ctx, chatPace))
}

func list(ctx context.Context, e *entrant) error {
	g := e.gateway
	agent, err := dial(ctx, g.port)
	if err != nil {
		return err
	}
	for range listed {
		call, err := agent.request(noChat)
		err = cmp.Or(err, agent.expect(call, accepted))
		if err != nil {
			return err
		}
	}
	for i := range 1 + listings {
		cmd := g.command(ctx, g.pending)
		var complaints bytes.Buffer
		cmd.Stderr = &complaints
		began := time.Now()
		out, err := cmd.Output()
		if i > 0 { // the first fills caches
			e.note(listing, millis(time.Since(began)))
		}
		if err != nil {
			return fmt.Errorf("%w: %s", err, &complaints)
		}
		if bytes.Count(out, []byte(command)) < listed {
			return fmt.Errorf("the CLI did not list the %d requests: %s", listed, out)
		}
	}
	return nil
}

func (o options) cycles(ctx context.Context, e *entrant) error {
	// This warms up, and gives the other side time to finish what its own turn left.
	if _, err := cycleRate(ctx, e.gateway.port, 1, o.loadFor); err != nil {
		return err
	}
	one, err := cycleRate(ctx, e.gateway.port, 1, o.loadFor)
	if err != nil {
		return err
	}
	many, err := cycleRate(ctx, e.gateway.port, manyClients, o.loadFor)
	log.Printf("  %.0f and %.0f a second", one, many)
	e.note(cyclesOne, one)
	e.note(cyclesMany, many)
	return err
}

// cycleRate gives each client a requester's connection and an operator's, and counts whole cycles.
func cycleRate(ctx context.Context, port, clients int, duration time.Duration) (float64, error) {
	lanes, ctx := errgroup.WithContext(ctx)
	conns := make([]*client, 2*clients)
	for i := range conns {
		var err error
		conns[i], err = dial(ctx, port)
		if err != nil {
			return 0, err
		}
	}
	var done atomic.Int64
	began := time.Now()
	for i := range clients {
		lanes.Go(func() error {
			for ; time.Since(began) < duration; done.Add(1) {
				if err := cycle(conns[2*i], conns[2*i+1]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := lanes.Wait()
	return float64(done.Load()) / time.Since(began).Seconds(), err
}

func cycle(agent, operator *client) error {
	id, err := agent.request(noChat)
	err = cmp.Or(err, agent.expect(id, accepted))
	if err != nil {
		return err
	}
	if err := cmp.Or(operator.allow(id), operator.expect(id, resolved)); err != nil {
		return err
	}
	return agent.expect(id, allowed)
}
