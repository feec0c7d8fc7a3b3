package query

import (
	"errors"
	"time"

	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// ErrNoHost is the error for host memory that was not sampled.
var ErrNoHost = errors.New("host memory was not sampled; start the program with `vramprof run --host`")

// SamplesHost reports whether any recording was made with --host.
func (j *Job) SamplesHost() bool {
	for _, r := range j.Recordings {
		if r.Run.SamplesHost {
			return true
		}
	}
	return false
}

func (j *Job) addHost(h *snapshot.Host) {
	sum := &j.HostMemory
	first := uint32(len(sum.Accounts))
	j.firstHostAccount = append(j.firstHostAccount, first)
	sum.Accounts, sum.Inventories = append(sum.Accounts, h.Accounts...), append(sum.Inventories, h.Inventories...)
	for i, amount := range h.Ended {
		sum.Ended[first+i] = amount
	}
}

// HostAt returns the sampled host memory at the end, or else at the time of a moment.
func (j *Job) HostAt(m Moment) (view View) {
	accounts := j.HostMemory.Held()
	if m != End {
		at, _ := j.TimeOf(m, snapshot.Used)
		accounts = j.hostAccountsAt(at)
	}
	for _, s := range accounts {
		if s.Allocated.Objects > 0 {
			// A stack's category says what its GPU memory is for.
			view = append(view, Entry{Sample: s, Path: j.Stacks.As(j.Stacks.Stack(s.Stack), ""), account: noAccount})
		}
	}
	return view
}

func (j *Job) hostAccountsAt(t time.Duration) []snapshot.Sample {
	accounts := snapshot.Emptied(j.HostMemory.Accounts)
	for tick := range j.Ticks() {
		if tick.Time > t {
			break
		}
		tick.ApplyToHost(accounts)
	}
	return accounts
}
