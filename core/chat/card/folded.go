package card

import (
	"fmt"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
)

// Folded is the one message that stands for the cards of a requester that wait for
// room in a chat. Where it cannot be kept current it gives no count.
func Folded(owner approval.Person, agent approval.AgentID, waiting int, current bool, traits chat.Traits) chat.Message {
	who := wording.Brief(string(agent), wording.MaxName)
	if owner != "" {
		who += " (" + wording.Brief(string(owner), wording.MaxName) + ")"
	}
	lead := fmt.Sprintf("%d more requests from %s are waiting.", waiting, who)
	switch {
	case waiting == 0:
		return chat.Message{Blocks: textBlock("No more requests from " + who + " are waiting behind its cards.")}
	case !current:
		lead = "More requests from " + who + " are waiting."
	case waiting == 1:
		lead = "1 more request from " + who + " is waiting."
	}
	return chat.Message{Blocks: content{
		{Text: lead + " A new card arrives whenever one of its open cards is answered. To list its requests, or deny them all:"},
		{Text: traits.Command("pending") + "\n" + traits.Command("deny all "+wording.Brief(string(agent.OwnedBy(owner)), maxExcerpt/4)), Code: true},
	}}
}
