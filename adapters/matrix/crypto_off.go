//go:build !goolm

package matrix

import (
	"context"

	"approvalbot/core/chat"
)

// Without the goolm tag, mautrix's crypto package needs cgo and libolm.
const canEncrypt = false

func newCipher(context.Context, *session) (cipher, error) {
	return nil, chat.Permanent(errNoEncryption)
}
