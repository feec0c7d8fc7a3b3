package fit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// Card is how a card's bytes are divided. Room is what is left for the program's allocations.
type Card struct {
	Capacity       int64 `json:"capacity"`
	Reserved       int64 `json:"reserved"`
	Context        int64 `json:"context"`
	OtherProcesses int64 `json:"other_processes"`
	Room           int64 `json:"room"`
}

type card struct {
	Card
	// mostRoom is Room if all that is in doubt turns out well.
	mostRoom    int64
	assumptions []string
}

// maxContextGrowth allows for the kernels that only a larger batch loads.
const maxContextGrowth = 128 << 20

// surroundings is what was on a worker's card, apart from its allocations.
type surroundings struct {
	snapshot.Occupancy
	context int64
	// siblings is what the run's other processes had there.
	siblings int64
}

func (w *worker) surroundings() (s surroundings) {
	s.Occupancy = w.Devices[slices.IndexFunc(w.Devices, func(d snapshot.Device) bool { return d.Device == w.device })].Occupancy
	// Kernels are loaded when they are first used, so the context can grow after the peak.
	for _, accounts := range [][]snapshot.Sample{w.Held(), w.AtPeak(snapshot.Used)} {
		split := query.ViewOf(accounts, snapshot.Used, w.Stacks).Split(w.device, w.process, snapshot.Occupancy{})
		s.context, s.siblings = max(s.context, *cmp.Or(split.Context, new(int64))), *split.OtherProcesses
	}
	return s
}

// cardOf takes the workers in the order of their batches, and a capacity of 0 for the recorded card.
func cardOf(workers []*worker, capacity int64) (c card, err error) {
	latest := slices.MaxFunc(workers, func(a, b *worker) int { return cmp.Compare(a.Run.Started, b.Run.Started) })
	now, smallest := latest.surroundings(), workers[0].surroundings()
	for _, w := range workers {
		s := w.surroundings()
		switch {
		case s.Capacity <= 0 || s.context <= 0:
			return c, fmt.Errorf("%s lacks NVML's figures for its GPU, so the size of the context is not known; see the notes of `vramprof report`", w.name)
		case capacity == 0 && s.Capacity != now.Capacity:
			return c, fmt.Errorf("%s ran on a card of %s and %s on one of %s; choose a card with --capacity",
				w.name, quantity.Bytes(s.Capacity), latest.name, quantity.Bytes(now.Capacity))
		case s.Capacity == smallest.Capacity && s.context > smallest.context+maxContextGrowth:
			return c, fmt.Errorf("memory that no allocation shows grows with the batch: the context and driver have %s in %s and %s in %s",
				quantity.Bytes(smallest.context), workers[0].name, quantity.Bytes(s.context), w.name)
		}
		c.Context = max(c.Context, s.context)
	}

	c.Capacity, c.Reserved, c.OtherProcesses = cmp.Or(capacity, now.Capacity), now.Reserved, now.siblings
	var doubt int64
	switch {
	case capacity != 0:
		// Memory of unknown owner may be the program's own.
		c.Context, doubt = c.Context+now.Doubtful, now.Doubtful
		c.assumptions = []string{"No other program uses the card, and the context is as large as on the recorded one."}
	case now.Others > 0:
		c.OtherProcesses += now.Others
		c.assumptions = []string{fmt.Sprintf("Other programs keep the %s that they had in %s. For an empty card, pass --capacity.", quantity.Bytes(now.Others), latest.name)}
	default:
		c.assumptions = []string{"No other program uses the card."}
	}
	if c.Capacity != now.Capacity {
		scaled := int64(float64(now.Reserved) * float64(c.Capacity) / float64(now.Capacity))
		c.Reserved = max(now.Reserved, scaled)
		doubt += c.Reserved - min(now.Reserved, scaled)
		c.assumptions = append(c.assumptions, "The driver reserves between the same amount and the same share as on the recorded card.")
	}
	left := c.Capacity - c.Reserved - c.Context - c.OtherProcesses
	c.Room, c.mostRoom = max(left, 0), max(left+doubt, 0)
	return c, nil
}
