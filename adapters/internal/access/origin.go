package access

import (
	"slices"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// OwnOrigins is the access of a platform with no execApprovals block, whose cards
// go to the chats that requests come from. Its approvers, for both kinds, are
// allowFrom and the person whom defaultTo names, if it names one.
func OwnOrigins(s chat.Setup, allowFrom []approval.UserID, defaultTo string, parse func(to, thread string) (chat.Address, error)) (chat.Access, error) {
	approvers := allowFrom
	if defaultTo != "" {
		to, err := parse(defaultTo, "")
		if err != nil {
			return chat.Access{}, s.Config.Errorf("defaultTo", "%v", err)
		}
		if to.Direct() && !slices.Contains(approvers, to.User) {
			approvers = append(slices.Clip(approvers), to.User)
		}
	}
	client := chat.Client{Approvers: approvers, Native: chat.ToOrigin, OwnOriginOnly: true}
	return chat.Access{Exec: client, Plugin: client, AllowFrom: allowFrom}, nil
}
