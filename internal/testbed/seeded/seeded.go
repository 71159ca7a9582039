// Package seeded is imported for its effect: property tests try the same cases in each run.
// -rapid.seed=N or RAPID_SEED gives others, and -rapid.seed=0 new ones each time.
package seeded

import (
	"flag"

	_ "pgregory.net/rapid" // defines the flag
)

func init() {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
}
