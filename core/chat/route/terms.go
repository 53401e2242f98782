package route

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/config"
)

// Terms combines every rule that matches a request, or returns nil. The largest
// quorum and the longest wait hold, so that no rule weakens another.
func Terms(cfg *config.Config, matching []string, now time.Time) *approval.Terms {
	var names []string
	var t approval.Terms
	for i := range cfg.Approvals.Rules {
		rule := &cfg.Approvals.Rules[i]
		if !slices.Contains(matching, rule.Name) {
			continue
		}
		names = append(names, rule.Name)
		t.Quorum = max(t.Quorum, rule.Quorum)
		t.BarRequester = t.BarRequester || rule.BarRequester
		t.Backups = append(t.Backups, rule.Escalate.To...)
		if at := now.Add(time.Duration(rule.Escalate.After)); len(rule.Escalate.To) > 0 && at.After(t.EscalateAt) {
			t.EscalateAt = at
		}
	}
	if names == nil {
		return nil
	}
	slices.Sort(t.Backups)
	t.Rule, t.Backups = strings.Join(names, ", "), slices.Compact(t.Backups)
	return &t
}

// backups lists the chat identities of the backup approvers, in a fixed order.
func backups(cfg *config.Config, terms *approval.Terms) []config.Identity {
	var ids []config.Identity
	for who, person := range cfg.People {
		if slices.Contains(terms.Backups, person) {
			ids = append(ids, who)
		}
	}
	slices.SortFunc(ids, func(a, b config.Identity) int {
		return cmp.Or(cmp.Compare(a.Channel, b.Channel), cmp.Compare(a.User, b.User))
	})
	return ids
}
