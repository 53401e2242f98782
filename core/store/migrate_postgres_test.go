//go:build realservice

package store_test

import (
	"testing"

	"approvalbot/internal/pgtest"
)

func TestWhatAPersonsTokenAskedBeforeOwnersBecomesTheirsOnPostgres(t *testing.T) {
	t.Parallel()
	checkOwnersAreFilledIn(t, "pgx", pgtest.New(t).Database())
}
