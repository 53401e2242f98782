package server

import (
	"encoding/json"
	"strings"
	"testing"

	"approvalbot/core"
	"approvalbot/core/approval"
)

func TestAConfiguredSecretReachesNoCardRecordOrGrant(t *testing.T) {
	const secret = "plainwords-that-no-pattern-knows"
	inWorld(t, oneApprover+`gateway: {auth: {token: "`+secret+`"}}`, func(t *testing.T, w *world) {
		commands := []string{"touch " + secret, "touch a && git status " + secret}
		// Some of these are shortened in the middle of the secret.
		for padding := 10; padding < 200; padding += 10 {
			commands = append(commands, "touch "+strings.Repeat("x", padding)+" "+secret)
		}
		for _, command := range commands {
			r := w.run(command).Approval
			card := w.last("ana")
			w.must(w.decide(admin, r, approval.AllowAlways))
			grants := w.Router.Grants(admin)
			shown, err := json.Marshal([]any{card.Text(), r, grants})
			w.must(err)
			if strings.Contains(string(shown), secret[:8]) {
				t.Fatalf("the secret is in %s", shown)
			}
			if again := w.run(command); again.Approval != nil {
				t.Errorf("the grant does not cover %q", command)
			}
		}
	})
}

func TestASecretInAReasonIsMasked(t *testing.T) {
	inWorld(t, oneApprover, func(_ *testing.T, w *world) {
		r := w.ask("deploy")
		w.say("strict", "ana", "", "/approve %s deny use API_TOKEN=hunter2hunter2", r.ID)
		w.holds(w.expect(r, approval.Denied, approval.ByUser).Reason, "use API_TOKEN=***")
		r = w.ask("log in", func(d *core.Direct) { d.Description = "as ana with password hunter2hunter2" })
		w.holds(r.Description, "with password ***")
		w.say("strict", "ana", "", "/approve %s deny try the token hunter3hunter3", r.ID)
		w.holds(w.expect(r, approval.Denied, approval.ByUser).Reason, "try the token ***")
	})
}
