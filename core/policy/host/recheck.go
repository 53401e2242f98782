package host

import (
	"errors"

	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/shell"
)

// Recheck reads a bound command again. It returns an *exchange.ChangedError unless every pin still holds.
// In text that policy understood, the Launch names each program by its pinned path.
func Recheck(b *exchange.Binding, host exchange.Host) (exchange.Launch, error) {
	if err := b.Command.Validate(); err != nil {
		return exchange.Launch{}, err
	}
	files := lookup.New(host)
	plan := shell.Read(b.Command, files)
	if plan.Gap(shell.TooDeep) != nil {
		return exchange.Launch{}, exchange.ErrTooDeep
	}
	for i, now := range plan.Pins {
		if i >= len(b.Pins) || b.Pins[i] != now {
			return exchange.Launch{}, changed(now)
		}
	}
	if len(b.Pins) > len(plan.Pins) {
		return exchange.Launch{}, changed(b.Pins[len(plan.Pins)])
	}
	if unknown := advice.OfFailure(files.Failure()); unknown != nil {
		return exchange.Launch{}, errors.New(unknown.Reason)
	}
	return plan.Launch(), nil
}

func changed(pin exchange.Pin) error {
	return &exchange.ChangedError{What: "the " + string(pin.Kind) + " " + advice.Show(pin.Name)}
}
