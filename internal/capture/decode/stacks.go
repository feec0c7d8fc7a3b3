package decode

import (
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// seenStack is a stack as a process has reported it.
type seenStack struct {
	digest uint64
	words  string
	id     event.StackID
	// validIn is the generation of the mappings for which id is correct, or 0 for none.
	validIn uint32
	// untilReminder is how many more times the full stack may arrive before the source is told again to
	// abbreviate it.
	untilReminder int32
}

const (
	// maxAbbreviated leaves half of the cache of known stacks to other processes.
	maxAbbreviated = 1 << 14
	// A stack arrives in full until the source knows its digest, and again if the source's cache drops it.
	reminderInterval = 1000
	// seenOverhead is what a seenStack and its place in the map take.
	seenOverhead = 64
)

// stack returns a call's stack, and tells the source that its digest is enough next time.
func (p *process) stack(c *wire.Call) event.StackID {
	seen := p.seenBy(c.Digest)
	switch {
	case c.Abbreviated && seen == nil:
		c.Truncated = true // the program before an exec had the same stack
		seen = &seenStack{}
	case c.Abbreviated:
	case seen == nil && p.seenBytes < maxSeenBytes:
		p.seenBytes += seenOverhead + len(c.Stack)
		p.ownSeenBytes += seenOverhead + len(c.Stack)
		seen = &seenStack{digest: c.Digest, words: string(c.Stack)}
		if p.seen[c.Digest] = seen; len(p.seen) > maxAbbreviated {
			seen.untilReminder = -1
		}
		fallthrough
	case seen != nil && seen.words == string(c.Stack):
		p.remind(seen, c.Digest)
	default:
		seen = &seenStack{words: string(c.Stack)}
	}
	if seen.validIn != p.generation {
		c.Stack = []byte(seen.words)
		p.intern(c, seen)
	}
	return seen.id
}

// seenBy looks in a small table first, because the map would take a tenth of the time of a call.
func (p *process) seenBy(digest uint64) *seenStack {
	if len(p.recent) < min(4*len(p.seen)+1, maxAbbreviated) {
		p.recent = make([]*seenStack, max(2*len(p.recent), 4))
	}
	recent := &p.recent[digest&uint64(len(p.recent)-1)]
	if *recent == nil || (*recent).digest != digest {
		*recent = p.seen[digest]
	}
	return *recent
}

func (p *process) remind(seen *seenStack, digest uint64) {
	if seen.untilReminder == 0 && p.started.Abbreviate != nil {
		p.started.Abbreviate(digest)
		seen.untilReminder = reminderInterval
	}
	if seen.untilReminder > 0 {
		seen.untilReminder--
	}
}

func (p *process) intern(c *wire.Call, seen *seenStack) {
	words, op := c.SplitOpName()
	frames, truncated := p.started.Python.Merge(p.space, wire.SplitStack(words, c.Truncated))
	volatile := p.started.Generated.Update()
	seen.id, seen.validIn = p.stacks.Intern(p.space, p.started.Generated, frames, truncated, op), 0
	if p.stacks.Overflowed() {
		p.Exceed("there were too many distinct stacks, and the rest count under " + stacks.Overflow)
	}
	for _, note := range []string{p.started.Python.Note(), p.started.Generated.Note()} {
		if note != "" {
			p.warn(warnings.MissingFrames.New("%s", note).About(p.identity.Name))
		}
	}
	// Its mappings may not have been known in time.
	if !c.Truncated && !volatile {
		seen.validIn = p.generation
	}
}
