// Package access builds chat.Access for the approver rules that platforms have in common.
package access

import (
	"slices"
	"strings"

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

// Listed gives both kinds to allowFrom and to the person whom defaultTo names, if
// it names one. It has no native client.
func Listed(s chat.Setup, allowFrom []approval.UserID, defaultTo string, parse func(to, thread string) (chat.Address, error)) (chat.Access, error) {
	client := chat.Client{Approvers: allowFrom}
	if defaultTo = strings.TrimSpace(defaultTo); defaultTo != "" && defaultTo != "*" {
		to, err := parse(defaultTo, "")
		if err != nil {
			return chat.Access{}, s.Config.Errorf("defaultTo", "%v", err)
		}
		if to.Direct() && !slices.Contains(allowFrom, to.User) {
			client.Approvers = append(slices.Clip(allowFrom), to.User)
		}
	}
	return chat.Access{Exec: client, Plugin: client, AllowFrom: allowFrom}, nil
}

// OwnOrigins is Listed for a platform whose cards go to the chats that its requests come from.
func OwnOrigins(s chat.Setup, allowFrom []approval.UserID, defaultTo string, parse func(to, thread string) (chat.Address, error)) (chat.Access, error) {
	who, err := Listed(s, allowFrom, defaultTo, parse)
	who.Exec.Native, who.Exec.OwnOriginOnly = chat.ToOrigin, true
	who.Plugin = who.Exec
	return who, err
}
