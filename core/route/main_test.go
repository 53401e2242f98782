package route_test

import (
	"flag"
	"testing"
)

// TestMain fixes the seed of the property tests. -rapid.seed=0 picks a random one.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}
