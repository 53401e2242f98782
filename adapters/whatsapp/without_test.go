//go:build nowhatsapp

package whatsapp_test

import (
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/whatsapp"
)

func TestBuildSaysThatWhatsAppIsLeftOut(t *testing.T) {
	adaptertest.CheckRefused(t, whatsapp.Platform, map[string]string{`{allowFrom: ["+15550100001"]}`: "leaves WhatsApp out"})
}
