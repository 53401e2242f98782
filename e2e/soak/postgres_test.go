//go:build linux && realservice

package soak

import (
	"testing"

	"approvalbot/internal/pgtest"
)

func init() { stores["postgres"] = func(t *testing.T) database { return pgtest.New(t) } }
