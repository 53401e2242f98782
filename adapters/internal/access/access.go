// Package access builds chat.Access for the commonest approver rule.
package access

import (
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Native gives both kinds to execApprovals.approvers, else to the first fallback
// that names somebody, else to the owners.
func Native(s chat.Setup, block chat.ExecApprovals, parse func(string) (approval.UserID, error), fallbacks ...[]approval.UserID) (chat.Access, error) {
	approvers, err := s.Users("execApprovals.approvers", block.Approvers, parse)
	if err != nil {
		return chat.Access{}, err
	}
	for _, fallback := range fallbacks {
		if len(approvers) == 0 {
			approvers = fallback
		}
	}
	if len(approvers) == 0 {
		approvers = s.Owners
	}
	client := block.Client(approvers)
	return chat.Access{Exec: client, Plugin: client}, nil
}
