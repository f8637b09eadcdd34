package reactor

import "github.com/evloop/evloop/reactor/internal/seam"

func init() { seam.Inside = func(l seam.Loop) seam.Insides { return (*insides)(l.(*Loop)) } }

// insides implements seam.Insides.
type insides Loop

func (l *insides) Driver() seam.Driver { return l.driver }

func (l *insides) Turn() uint64 { return l.stats.iterations.Load() }

func (l *insides) NeverTell(conn interface{ ShutdownLast() }) {
	conn.ShutdownLast()
	conn.(*Conn).extra.shutdown = neverTold
}

func (l *insides) GuardsInput() bool { return l.account.Pool.GuardInput }
