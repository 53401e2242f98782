//go:build !goolm

package matrix

import (
	"context"
	"database/sql"

	"approvalbot/core/chat"
)

// Without the goolm tag, mautrix's crypto package needs cgo and libolm.
const canEncrypt = false

func createTables(context.Context, *sql.DB, string) error { return nil }

func newCipher(context.Context, *session) (cipher, error) {
	return nil, chat.Permanent(errNoEncryption)
}
