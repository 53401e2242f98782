package server

import (
	"strings"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/fault"
	"approvalbot/core/policy/exchange"
)

func TestADirectRequestIsHeldToTheLimitsOfACommand(t *testing.T) {
	nested := func(levels int) string { return strings.Repeat("echo $(", levels) + "id" + strings.Repeat(")", levels) }
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		for _, command := range []string{nested(exchange.MaxNesting + 1), nested(30_000), strings.Repeat("x", exchange.MaxCommandBytes+1)} {
			_, err := w.try(agent, command)
			w.refused(fault.TooLarge, err)
		}
		if n := len(w.chat("ana")); n > 0 {
			t.Errorf("the chat got %d messages", n)
		}
		for _, command := range []string{
			nested(exchange.MaxNesting), strings.Repeat("x", exchange.MaxCommandBytes), strings.Repeat("make && ", 1000) + "make",
			strings.Repeat("a | ", 1000) + "b", strings.Repeat("no (shell\x00 text ", 100),
		} {
			w.expect(w.ask(command), approval.Pending, "")
		}
	})
}
