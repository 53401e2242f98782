//go:build !goolm

package matrix_test

import (
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/matrix"
)

func TestEncryptionNamesTheBuildTag(t *testing.T) {
	adaptertest.CheckRefused(t, matrix.Platform, map[string]string{"{" + base + "encryption: true}": "-tags goolm"})
}
