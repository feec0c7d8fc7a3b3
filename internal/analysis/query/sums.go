package query

import (
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// sums has the small views from which every output takes its totals.
type sums struct {
	end, peak View
	// taken is the moment at which the most had been taken from CUDA.
	taken View
}

// SumsAt is At with one entry for all that differ only in their stack, size and labels. That is enough for totals by
// process, device, state and category. The caller must not change the view.
func (j *Job) SumsAt(m Moment) View {
	switch m {
	case End:
		return j.sums().end
	case Peak:
		return j.sums().peak
	default:
		return j.At(m).summed()
	}
}

func (j *Job) sums() *sums {
	if j.summed == nil {
		var end, peak, taken pieces
		for one := range j.eachRecording() {
			accounts := one.AtPeak(snapshot.Driver)
			taken.add(one.withEvidence(ViewOf(accounts, snapshot.Used, j.Stacks), accounts, nil).summed(), 0)
			end.add(one.At(End).summed(), 0)
			peak.add(one.At(Peak).summed(), 0)
		}
		j.summed = &sums{end.view(), peak.view(), taken.view()}
	}
	return j.summed
}

func (v View) summed() (summed View) {
	type key struct {
		*event.Process
		event.Origin
		category string
	}
	positions, last, i := map[key]int{}, key{}, 0
	for n := range v {
		e := &v[n]
		k := key{e.Process, e.Origin, e.Path.Category}
		k.Labels, k.Stack, k.Pool = event.Labels{}, 0, 0
		if n == 0 || k != last {
			var known bool
			if i, known = positions[k]; !known {
				i, positions[k] = len(summed), len(summed)
				summed = append(summed, Entry{Sample: snapshot.Sample{Process: k.Process, Origin: k.Origin}, Path: e.Path, account: noAccount})
			}
		}
		last = k
		summed[i].Allocated.Add(e.Allocated)
		summed[i].InUse.Add(e.InUse)
	}
	return summed
}
