package e2e

import (
	"os"
	"testing"
	"time"

	"github.com/evloop/evloop/examples/e2e/internal/rig"
)

// pollPeriod is how often a test looks at what it cannot be told of.
const pollPeriod = 5 * time.Millisecond

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }
