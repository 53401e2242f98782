//go:build nowhatsapp

package whatsapp

import (
	"context"
	"database/sql"

	"approvalbot/core/chat"
)

func createTables(context.Context, *sql.DB, string) error { return nil }

func newAdapter(s chat.Setup) (chat.Adapter, error) {
	return nil, s.Config.Errorf("", "this build leaves WhatsApp out; use one built without the nowhatsapp tag, or remove the account")
}
