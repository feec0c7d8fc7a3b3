package fit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// worker is the process that does the work on one card in one run.
type worker struct {
	*recording.Recording
	name    string
	batch   int64
	process *event.Process
	device  *event.Device
	// highest is the most that it used.
	highest int64
	sequence
}

func hasPeak(d snapshot.Device) bool { return d.Peaks[snapshot.Used].Bytes > 0 }

// owns reports whether an account is the worker's memory. Memory that turned out to be an arena has left an empty account behind.
func (w *worker) owns(a *snapshot.Sample) bool {
	return a.Process == w.process && a.Device == w.device && a.OnDevice() && a.Allocated.Objects > 0
}

// pairWorkers returns, for each card, its worker in each run.
func pairWorkers(runs []Run) (cards [][]*worker, err error) {
	for n, run := range runs {
		workers, err := workersOf(run)
		if err != nil {
			return nil, err
		}
		if n == 0 {
			cards = make([][]*worker, len(workers))
		} else if len(workers) != len(cards) {
			return nil, fmt.Errorf("%s works on %s and %s on %d; record all runs with the same ranks and GPUs",
				runs[0].Name, quantity.Count(int64(len(cards)), "GPU"), run.Name, len(workers))
		}
		for i, w := range workers {
			if cards[i] = append(cards[i], w); w.process.Rank != cards[i][0].process.Rank {
				return nil, fmt.Errorf("%s and %s have different ranks; record all runs with the same ranks and GPUs", runs[0].Name, run.Name)
			}
		}
	}
	return cards, nil
}

// workersOf returns a run's workers by rank, and then by device. So two runs need not have had the same GPUs.
func workersOf(run Run) (all []*worker, err error) {
	for _, r := range run.Recordings {
		for _, d := range r.Devices {
			if hasPeak(d) {
				all = append(all, usersOf(run, r, d.Device)...)
			}
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s allocated no GPU memory", run.Name)
	}
	all = slices.DeleteFunc(slices.Clone(all), func(w *worker) bool { return slices.ContainsFunc(all, w.isStrayBeside) })
	slices.SortStableFunc(all, func(a, b *worker) int {
		return cmp.Or(cmp.Compare(a.process.Rank, b.process.Rank), cmp.Compare(a.process.Host, b.process.Host), cmp.Compare(a.device.Index, b.device.Index))
	})
	for i, w := range all {
		if slices.ContainsFunc(all[:i], func(o *worker) bool { return o.device == w.device }) {
			return nil, fmt.Errorf("in %s, several processes work on device %s, and their peaks may or may not meet; name one run, with one process for each GPU",
				run.Name, w.device.Label())
		}
		if err := w.readSequence(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func usersOf(run Run, r *recording.Recording, device *event.Device) (all []*worker) {
	for i, bytes := range r.Watermarks {
		a := &r.Accounts[i]
		if bytes <= 0 || a.Device != device || a.Allocated.Objects == 0 {
			continue
		}
		n := slices.IndexFunc(all, func(w *worker) bool { return w.process == a.Process })
		if n < 0 {
			n, all = len(all), append(all, &worker{Recording: r, name: run.Name, batch: run.Batch, process: a.Process, device: device})
		}
		all[n].highest = max(all[n].highest, bytes)
	}
	return all
}

// isStrayBeside reports whether a process has only a tensor or two on another's card. It then counts among the other processes.
func (w *worker) isStrayBeside(other *worker) bool {
	const strayBytes, strayShare = 64 << 20, 10
	return w.device == other.device && w.highest < min(strayBytes, other.highest/strayShare)
}
