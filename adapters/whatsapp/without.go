//go:build nowhatsapp

package whatsapp

import "approvalbot/core/chat"

func newAdapter(s chat.Setup) (chat.Adapter, error) {
	return nil, s.Config.Errorf("", "this build leaves WhatsApp out; use one built without the nowhatsapp tag, or remove the account")
}
