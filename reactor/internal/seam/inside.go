package seam

// A Loop is a *reactor.Loop, which this package cannot name.
type Loop interface{ Post(fn func()) error }

// Insides are what a loop shows to this module's packages, and not to their users.
type Insides interface {
	Driver() Driver
}

// Inside looks into a loop. Package reactor sets it.
var Inside func(Loop) Insides
