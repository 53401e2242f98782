//go:build realservice

package policy_test

import (
	"testing"

	"approvalbot/internal/realtest"
)

func TestAllowedCommandsOfOptionalProgramsChangeNothingAndReadNoSecret(t *testing.T) {
	programs := []string{"rg", "tree", "jq", "awk", "file", "column"}
	for _, name := range programs {
		realtest.Program(t, name)
	}
	differCoding(t, 150, programs...)
}
