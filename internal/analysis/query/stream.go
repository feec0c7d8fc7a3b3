package query

import (
	"iter"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// The views and the evidence of a thousand ranks do not fit in memory together. No process is in two recordings,
// so a report takes one recording at a time, and keeps only what it needs of each.

// recording returns the job of one recording.
func (j *Job) recording(n int) *Job {
	if len(j.Recordings) == 1 {
		return j
	}
	one := Alone(j.Recordings[n])
	if one.duration = j.duration; len(j.Ended) == 0 {
		one.Ended = nil // a live job may have forgotten its ended processes
	}
	return one
}

// RecordingOf returns the job of the recording that has a process, which is much cheaper to ask about that process.
func (j *Job) RecordingOf(p *event.Process) *Job {
	for n, r := range j.Recordings {
		if slices.ContainsFunc(r.Accounts, func(a snapshot.Sample) bool { return a.Process == p }) {
			return j.recording(n)
		}
	}
	return j.recording(0)
}

// eachRecording yields the job of each recording, with the number that its first account has in the whole job.
func (j *Job) eachRecording() iter.Seq2[*Job, int] {
	return func(yield func(*Job, int) bool) {
		for n := range j.Recordings {
			if !yield(j.recording(n), j.firstAccount[n]) {
				return
			}
		}
	}
}

// pieces puts the views of recordings together. It has all their blocks before their caches, as the view of a whole job has.
type pieces struct{ blocks, caches []View }

func (p *pieces) add(v View, firstAccount int) {
	caches := len(v)
	for i := range v {
		if v[i].account != noAccount {
			v[i].account += firstAccount
		}
		if v[i].Arena {
			caches = min(caches, i)
		}
	}
	p.blocks, p.caches = append(p.blocks, v[:caches]), append(p.caches, v[caches:])
}

func (p *pieces) view() View {
	if len(p.blocks) == 1 {
		return append(p.blocks[0], p.caches[0]...) // they are still side by side
	}
	return slices.Concat(slices.Concat(p.blocks, p.caches)...)
}

func (v View) inUse() View {
	return v.Where(func(e *Entry) bool { return e.InUse != (snapshot.Amount{}) })
}

// InUseAt is At without the entries that have nothing in use.
func (j *Job) InUseAt(m Moment) View {
	var all pieces
	for one, firstAccount := range j.eachRecording() {
		all.add(one.At(m).inUse(), firstAccount)
	}
	return all.view()
}
