//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"runtime"
	"runtime/debug"
)

var allParts = []string{"start", "memory", "chat", "cli", "cycles"}

// entrant is a side, its running gateway and what has been measured of it.
type entrant struct {
	*side
	gateway *gateway
	samples [len(rows)][]float64
}

func (e *entrant) note(r row, value float64) { e.samples[r] = append(e.samples[r], value) }

func (e *entrant) figures() figures {
	f := figures{}
	for r, samples := range e.samples {
		if len(samples) > 0 {
			f[row(r)] = percentile(samples, rows[r].percentile)
		}
	}
	return f
}

// part is one measurement, of one side.
type part struct {
	name  string
	turns int
	run   func(context.Context, *entrant) error
}

// measure has the sides take turns at each part, so that the machine's drift falls on both alike.
func (o options) measure(ctx context.Context, field []*entrant) error {
	// The generator shares its cores with the gateway, so it takes one at most and seldom collects.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(1000)
	for _, e := range field {
		log.Printf("%s: start", e.name)
		if err := o.launch(ctx, e); err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
		defer e.gateway.stop()
		// Memory is read at the same age on both sides, and the wait lets a side finish starting before the other is timed.
		if err := o.takeTurns(ctx, []*entrant{e}, part{"memory", 1, idle}); err != nil {
			return err
		}
	}
	return o.takeTurns(ctx, field, part{"chat", (o.samples + approvers - 1) / approvers, chats}, part{"cli", 1, list}, part{"cycles", o.rounds, o.cycles})
}

func (o options) takeTurns(ctx context.Context, field []*entrant, parts ...part) error {
	for _, p := range parts {
		for turn := 0; turn < p.turns*len(field) && o.wants(p.name); turn++ {
			e := field[turn%len(field)]
			log.Printf("%s: %s", e.name, p.name)
			ctx, cancel := context.WithTimeout(ctx, patience+3*o.loadFor)
			err := p.run(ctx, e)
			cancel()
			if err != nil && e.gateway != nil {
				err = fmt.Errorf("%w%s", err, e.gateway.logTail())
			}
			if err != nil {
				return fmt.Errorf("%s: %s: %w", e.name, p.name, err)
			}
		}
	}
	return nil
}
