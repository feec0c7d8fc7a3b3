package decode

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
)

// Each name of a range makes new accounts, and programs put counters into names. So of the names that differ only in
// their numbers, the first ones are exact, and later ones have * for each number.
const (
	maxNumberedNames = 32
	// maxNames bounds the names of one process. Later ones become otherRanges.
	maxNames    = 4096
	otherRanges = "[other ranges]"
	// maxOpenRanges is for a program that never closes its ranges. It then loses the outermost ones.
	maxOpenRanges = 1024
)

// Range is a named part of a program's run.
type Range struct {
	Name string
	// Key closes the range. It is 0 for one of NVTX, where a thread closes its latest range.
	Key    uint64
	Thread uint32
	// IsExact keeps the name, however many others there are.
	IsExact bool
}

// ranges has the named ranges of one process. A nil one has none.
type ranges struct {
	open []Range // the latest comes last
	// threads has those that have ever opened a range.
	threads  map[uint32]bool
	names    map[string]bool
	patterns map[string]int // how many exact names each has
	// labelled has each set of labels with a range added, because adding one is slow.
	labelled map[labelsInRange]event.Labels
}

type labelsInRange struct {
	labels event.Labels
	name   string
}

func newRanges() *ranges {
	return &ranges{
		threads: map[uint32]bool{}, names: map[string]bool{}, patterns: map[string]int{}, labelled: map[labelsInRange]event.Labels{},
	}
}

// OpenRange gives the label range to what a process allocates from here on.
func (d *Decoder) OpenRange(pid uint32, r Range) {
	if p := d.processes[pid]; p != nil {
		p.openRange(r)
		return
	}
	if d.earlyRanges[pid] == nil {
		d.earlyRanges[pid] = newRanges()
	}
	d.earlyRanges[pid].push(r)
}

// CloseRange ends the range that has a key. Asynchronous tasks need not close theirs in order.
func (d *Decoder) CloseRange(pid uint32, key uint64) {
	hasKey := func(r Range) bool { return r.Key == key }
	if p := d.processes[pid]; p != nil {
		p.ranges.pop(hasKey)
	} else if early := d.earlyRanges[pid]; early != nil {
		if early.pop(hasKey); len(early.open) == 0 {
			delete(d.earlyRanges, pid)
		}
	}
}

func (p *process) openRange(r Range) {
	if p.ranges == nil {
		p.ranges = newRanges()
	}
	p.ranges.push(r)
}

// pushNVTX ignores that a word was unreadable, since the words after the name's end may lie beyond its page.
func (p *process) pushNVTX(_ *thread, c *wire.Call) {
	text := make([]byte, 0, 8*calls.NameWords)
	for _, word := range c.Values[:calls.NameWords] {
		text = binary.LittleEndian.AppendUint64(text, word)
	}
	text, _, isWhole := bytes.Cut(text, []byte{0})
	name := strings.ToValidUTF8(string(text), "")
	if !isWhole {
		name += "..."
	}
	p.openRange(Range{Name: name, Thread: c.TID})
}

func (p *process) popNVTX(_ *thread, c *wire.Call) {
	p.ranges.pop(func(r Range) bool { return r.Key == 0 && r.Thread == c.TID })
}

func (all *ranges) push(r Range) {
	if !r.IsExact {
		r.Name = all.bounded(r.Name)
	}
	all.threads[r.Thread] = true
	all.open = append(all.open[max(len(all.open)+1-maxOpenRanges, 0):], r)
}

// pop closes the latest range that passes a test.
func (all *ranges) pop(test func(Range) bool) {
	if all == nil {
		return
	}
	for i, r := range slices.Backward(all.open) {
		if test(r) {
			all.open = slices.Delete(all.open, i, i+1)
			return
		}
	}
}

// forgetThread closes the NVTX ranges of a thread that has ended, which no other thread can close. The shim shows that
// only when a new thread has the same ID, and that thread may have opened a range through the socket already.
func (all *ranges) forgetThread(tid uint32) {
	if all != nil {
		all.open = slices.DeleteFunc(all.open, func(r Range) bool { return r.Key == 0 && r.Thread == tid })
		if !slices.ContainsFunc(all.open, func(r Range) bool { return r.Thread == tid }) {
			delete(all.threads, tid)
		}
	}
}

var number = regexp.MustCompile(`\d+`)

func (all *ranges) bounded(name string) string {
	if all.names[name] {
		return name
	}
	pattern := number.ReplaceAllString(name, "*")
	switch {
	case all.patterns[pattern] >= maxNumberedNames:
		return pattern
	case len(all.names) >= maxNames:
		return otherRanges
	}
	all.names[name] = true
	all.patterns[pattern]++
	return name
}

// nameFor returns a thread's innermost range, or "". A thread that never opens one works for the others, as that
// of a backward pass does, so it gets the latest range of the process.
func (all *ranges) nameFor(tid uint32) string {
	for _, r := range slices.Backward(all.open) {
		if r.Thread == tid || !all.threads[tid] {
			return r.Name
		}
	}
	return ""
}

// maxLabelled bounds the sets of labels that are kept ready.
const maxLabelled = 1 << 17

// label adds the range to an allocation. An arena gets none, because it will hold the blocks of many ranges.
func (all *ranges) label(e *event.Event) {
	if all == nil || e.Arena {
		return
	}
	key := labelsInRange{e.Labels, all.nameFor(e.Thread)}
	if key.name == "" {
		return
	}
	labels, known := all.labelled[key]
	if !known {
		if len(all.labelled) >= maxLabelled {
			clear(all.labelled)
		}
		labels = e.Labels.With(event.RangeLabel, key.name)
		all.labelled[key] = labels
	}
	e.Labels = labels
}
