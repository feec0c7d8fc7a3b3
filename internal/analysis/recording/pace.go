package recording

import (
	"time"

	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// A recording may hold this much at once, and so much more with each second.
// That is 150 MB in a week.
const (
	allowance          = 3 << 20
	allowancePerSecond = 240
	frugalAllowance    = 256 << 10
)

// Ticks come at this share of the time that has passed, within these bounds.
const (
	shortestInterval = 20 * time.Millisecond
	longestInterval  = time.Second
	intervalShare    = 200
	// A run that is over its allowance still gets a tick at this share.
	overAllowanceShare = 20
	// And at this one, if it has news such as a failure.
	urgentShare = 2000
)

// About what a tick costs in the file before it is compressed.
const tickBytes, changeBytes, swingBytes, progressBytes = 80, 10, 14, 16

// Pace decides when to tick, so that a recording's size follows the stacks and
// the time, and never the number of events.
type Pace struct {
	// Frugal is for a recording that is kept in memory for months. It grows only
	// with the logarithm of the time.
	Frugal bool

	last  time.Duration
	spent int64
}

func (p *Pace) affords(now time.Duration) bool {
	if p.Frugal {
		return p.spent <= frugalAllowance
	}
	return p.spent <= allowance+int64(now.Seconds()*allowancePerSecond)
}

// Due reports whether a tick is due. busy says that the analyzer asks for one.
func (p *Pace) Due(now time.Duration, busy bool) bool {
	if !p.affords(now) {
		return now-p.last >= max(now/overAllowanceShare, 10*shortestInterval)
	}
	return busy || now-p.last >= min(max(now/intervalShare, shortestInterval), longestInterval)
}

// DueForNews reports whether a tick may be spent on something that should not wait.
func (p *Pace) DueForNews(now time.Duration) bool { return now-p.last >= now/urgentShare }

// Spend accounts for a tick.
func (p *Pace) Spend(t *snapshot.Tick) {
	p.last = t.Time
	p.spent += int64(tickBytes + changeBytes*(len(t.Changes)+len(t.HostChanges)) + swingBytes*len(t.Ranges) + progressBytes*len(t.Progress))
}

// Reckon takes the file's true size, if that is more than the ticks explain.
func (p *Pace) Reckon(fileBytes int64) { p.spent = max(p.spent, fileBytes) }
