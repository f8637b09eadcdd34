package e2e

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// pollPeriod is how often a test looks at what it cannot be told of.
const pollPeriod = 5 * time.Millisecond

func TestMain(m *testing.M) {
	// Only tests that spend their time waiting are parallel, so they need not take turns on the cores.
	_ = flag.Set("test.parallel", "16") // The command line, which is parsed later, wins.
	os.Exit(rig.Main(m))
}
