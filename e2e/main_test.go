// Package e2e tests the built binary against fake chat platforms and, under the
// realservice tag, against real programs.
package e2e

import (
	"testing"

	"approvalbot/internal/bottest"
)

func TestMain(m *testing.M) { bottest.Main(m) }
