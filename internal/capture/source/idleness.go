package source

import (
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
)

// A source may wait for 1/idleShare of the time since the last call, but for at most maxIdleRounds.
const idleShare, maxIdleRounds = 10, 10

// Idleness lets a source wait longer while the traced processes make no calls. Each return from a wait wakes several threads
// of Go's runtime, which would be most of the cost of an idle program. So the sources wait in C, where they
// still look for new calls after each round of event.Resolution. The zero value is ready.
type Idleness struct {
	since time.Time
	isSet bool
}

// NoteCall is cheap enough for every call.
func (i *Idleness) NoteCall() { i.isSet = false }

// Rounds returns how many the next wait may last. That is at least 1.
func (i *Idleness) Rounds(now time.Time) int {
	if !i.isSet {
		i.since, i.isSet = now, true
	}
	return min(max(int(now.Sub(i.since)/idleShare/event.Resolution), 1), maxIdleRounds)
}
