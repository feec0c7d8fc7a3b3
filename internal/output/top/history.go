package top

import (
	"slices"
	"time"
)

// maxMoments bounds the history, however long it is watched.
const maxMoments = 64

// history is what each site has held, from the baseline to now.
type history struct {
	times  []time.Time
	series map[site]*series
}

type series struct {
	stack  *stack
	blocks int64   // now
	bytes  []int64 // at each of the times
}

// inherit takes over the past of the bytes that a walk of the heap has moved here from another category of the
// same stack, so that they do not look like growth. The two series are about to get the values own and left.
func (s *series) inherit(former *series, own, left int64) {
	last := len(s.bytes) - 1
	moved := max(min(own-s.bytes[last], former.bytes[last]-left), 0)
	for i := range s.bytes {
		then := min(moved, former.bytes[i])
		s.bytes[i], former.bytes[i] = s.bytes[i]+then, former.bytes[i]-then
	}
}

// restart makes a reading the baseline.
func (h *history) restart(r *reading) {
	*h = history{series: map[site]*series{}}
	h.add(r)
}

func (h *history) add(r *reading) {
	if len(h.times) > 1 && r.at.Equal(h.times[len(h.times)-1]) {
		h.drop(len(h.times) - 1) // the same moment, read again
	}
	shrunk := map[site][]site{}
	for key, s := range h.series {
		if len(s.bytes) > 0 && r.held[key].bytes < s.bytes[len(s.bytes)-1] {
			shrunk[key.inAnyCategory()] = append(shrunk[key.inAnyCategory()], key)
		}
	}
	for key, now := range r.held {
		if h.series[key] != nil {
			continue
		}
		h.series[key] = &series{bytes: make([]int64, len(h.times))}
		for _, former := range shrunk[key.inAnyCategory()] {
			h.series[key].inherit(h.series[former], now.bytes, r.held[former].bytes)
		}
	}
	h.times = append(h.times, r.at)
	for key, s := range h.series {
		now := r.held[key]
		s.blocks, s.bytes = now.blocks, append(s.bytes, now.bytes)
		if now.stack != nil {
			s.stack = now.stack
		}
		// A process that comes back for the final reading must not look like growth.
		if ended, ok := r.endedAt[key.process]; ok {
			for i := len(h.times) - 1; i >= 0 && !h.times[i].Before(ended); i-- {
				s.bytes[i] = now.bytes
			}
		}
	}
	if len(h.times) > maxMoments {
		h.drop(h.mostCrowded())
	}
}

// mostCrowded returns the moment that would leave the smallest gap. It is never
// the baseline or the present.
func (h *history) mostCrowded() int {
	gap := func(i int) time.Duration { return h.times[i+1].Sub(h.times[i-1]) }
	best := 1
	for i := 2; i < len(h.times)-1; i++ {
		if gap(i) < gap(best) {
			best = i
		}
	}
	return best
}

// drop also forgets the sites that held something only at that moment.
func (h *history) drop(moment int) {
	h.times = slices.Delete(h.times, moment, moment+1)
	for key, s := range h.series {
		s.bytes = slices.Delete(s.bytes, moment, moment+1)
		if !slices.ContainsFunc(s.bytes, func(b int64) bool { return b != 0 }) {
			delete(h.series, key)
		}
	}
}

func (h *history) span() time.Duration { return h.times[len(h.times)-1].Sub(h.times[0]) }

var bars = []rune("▁▂▃▄▅▆▇█")

// sparkline draws a value for each of the times in at most the given number of columns,
// which are evenly spaced in time. It scales from the lowest value to the highest.
func (h *history) sparkline(values []int64, columns int) string {
	if columns = min(columns, len(values)); columns < 2 || h.span() <= 0 {
		return ""
	}
	low, high := float64(slices.Min(values)), float64(slices.Max(values))
	line, nearest := make([]rune, columns), 0
	for column := range line {
		at := h.times[0].Add(time.Duration(float64(h.span()) * float64(column) / float64(columns-1)))
		for nearest+1 < len(values) && h.times[nearest+1].Sub(at).Abs() <= h.times[nearest].Sub(at).Abs() {
			nearest++
		}
		line[column] = bars[int((float64(values[nearest])-low)/max(high-low, 1)*float64(len(bars)-1)+0.5)]
	}
	return string(line)
}
