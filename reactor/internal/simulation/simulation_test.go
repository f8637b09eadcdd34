package simulation_test

import (
	"flag"
	"fmt"
	"testing"
	"testing/synctest"
)

var (
	firstSeed = flag.Uint64("first", 1, "the first `seed` to run")
	seeds     = flag.Uint64("seeds", 150, "how many seeds to run")
)

func run(t *testing.T, p plan) {
	t.Run(fmt.Sprint(p.Faults.Seed), func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { newWorld(t, p, false).simulate() })
	})
}

func TestEverySeedDeliversItsBytesOrAnError(t *testing.T) {
	for i := range *seeds {
		run(t, newPlan(*firstSeed+i))
	}
}

func TestEverySeedSurvivesRestlessHandlers(t *testing.T) {
	for i := range *seeds {
		run(t, newRestlessPlan(*firstSeed+i))
	}
}
