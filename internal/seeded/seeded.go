// Package seeded fixes the seed of the property tests in a package that imports it.
// -rapid.seed=0 picks a random one.
package seeded

import (
	"flag"

	_ "pgregory.net/rapid" // defines the flag
)

func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}
