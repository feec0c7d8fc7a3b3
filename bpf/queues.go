package bpf

import (
	"maps"
	"slices"
	"sync"
)

// queues runs the jobs of one process in order, and those of different processes concurrently. This is needed
// because placing probes in one process can block in the kernel until a thread of another process has its
// answer.
type queues struct {
	mu   sync.Mutex
	last map[uint32]chan struct{}
}

// add returns a channel that is closed once the job has run.
func (q *queues) add(pid uint32, job func()) <-chan struct{} {
	run, done := q.reserve(pid, job)
	go run()
	return done
}

// reserve is add for a caller that runs the job itself. run waits for its turn.
func (q *queues) reserve(pid uint32, job func()) (run func(), finished <-chan struct{}) {
	done := make(chan struct{})
	q.mu.Lock()
	defer q.mu.Unlock()
	previous := q.last[pid]
	q.last[pid] = done
	return func() {
		if previous != nil {
			<-previous
		}
		job()
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.last[pid] == done {
			delete(q.last, pid)
		}
		close(done)
	}, done
}

// wait returns once the jobs added so far have run.
func (q *queues) wait() {
	q.mu.Lock()
	pending := slices.Collect(maps.Values(q.last))
	q.mu.Unlock()
	for _, done := range pending {
		<-done
	}
}
