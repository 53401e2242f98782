//go:build realservice

package e2e

import (
	"fmt"
	"testing"

	"approvalbot/internal/pgtest"
)

func TestATeamFromInvitationToRemovalOnPostgres(t *testing.T) {
	t.Parallel()
	playTeam(t, fmt.Sprintf("store: {url: %q},", pgtest.New(t).Database()))
}
