// Package findings draws conclusions from a recording. docs/findings.md gives
// the rules.
package findings

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Kind is a sort of finding.
type Kind string

// The kinds.
const (
	OOM               Kind = "oom"
	Leak              Kind = "leak"
	ObjectLeak        Kind = "object_leak"
	FreedLate         Kind = "freed_late"
	Fragmentation     Kind = "fragmentation"
	CacheGrowth       Kind = "cache_growth"
	StrayContext      Kind = "stray_context"
	UnexplainedGrowth Kind = "unexplained_growth"
	HostGrowth        Kind = "host_growth"
	InvalidFree       Kind = "invalid_free"
	HeldAtExit        Kind = "held_at_exit"
)

var titles = map[Kind]string{
	OOM: "out of memory", Leak: "leak", ObjectLeak: "object leak", FreedLate: "freed late", Fragmentation: "fragmentation",
	CacheGrowth: "cache growth", StrayContext: "stray context",
	UnexplainedGrowth: "unexplained growth", HostGrowth: "host memory grows", InvalidFree: "invalid free", HeldAtExit: "too early to tell",
}

// Title names a kind of finding in a heading. HeldAtExit gets a heading only if it is uncertain.
func (k Kind) Title() string { return titles[k] }

// Finding is one conclusion.
type Finding struct {
	Kind  Kind
	Bytes int64
	// What says what happened.
	What string
	// Advice has the best first.
	Advice   []Advice
	Process  *event.Process
	Device   *event.Device // nil if it is about the host
	Stack    *stacks.Stack // may be nil
	Evidence Evidence
	// Holders has the largest first. For OOM they are of all that the process had on the device, and otherwise of the stack's blocks.
	Holders []query.Holder
	// Members has each stack of a finding that groups several. If it is empty, the finding is about Stack alone.
	Members []Member
	// HostCauses is only for HostGrowth in a run with samples. It has the largest first.
	HostCauses []HostCause
	// Root is only for OOM. The Stack above is that of the request, which is often not the cause.
	Root Origin
	// IsRoot marks a finding that an OOM finding tells of as its root cause.
	IsRoot bool
	// Summed is how many small findings this one adds up, or 0. Such a sum has no stack, holders or advice.
	Summed int

	// atFailure is how many bytes of a leak, of doubtful growth or of garbage were in use at the recording's failure.
	atFailure int64
	// inDriver is by how much the driver's figure for the process grew because of this, beyond all allocations.
	inDriver int64
	// isBuffer says that a leak is a block that is replaced by ever larger ones.
	isBuffer bool
	// isWithdrawn says that the failure has shown the growth to be no leak.
	isWithdrawn bool
	// born is when its stack first allocated.
	born time.Duration
}

// Evidence is the figures behind a finding. Its names are a promise to users.
type Evidence struct {
	Objects        int64   `json:"objects,omitempty"`
	CommonSize     uint64  `json:"common_size,omitempty"`
	Steps          int     `json:"steps,omitempty"`
	Seconds        float64 `json:"seconds,omitempty"`
	BytesPerSecond float64 `json:"bytes_per_second,omitempty"`
	AgeSeconds     float64 `json:"age_seconds,omitempty"`
	Bursts         int     `json:"bursts,omitempty"`
	Count          int64   `json:"count,omitempty"`
	Pinned         bool    `json:"pinned,omitempty"`
	Object         string  `json:"object,omitempty"`
	// Period is when growth began and ended.
	Period [2]time.Duration `json:"-"`
	// Uncertain marks memory that was still growing, but too briefly for a verdict.
	Uncertain bool `json:"uncertain,omitempty"`
	// Approximate marks a split whose free memory was not read at the failure itself.
	Approximate bool `json:"approximate,omitempty"`
	// HoldersSeconds is when the holders were read, if that was neither at the end nor at the failure.
	HoldersSeconds float64 `json:"holders_seconds,omitempty"`

	// ExplainedShare is the part of the growth of host memory that samples and containers explain, from 0 to 1.
	ExplainedShare *float64 `json:"explained_share,omitempty"`

	// RootBytes is how much of the card the root cause had, and RootShare is that as a share from 0 to 1.
	RootCause RootCause `json:"root_cause,omitempty"`
	RootBytes int64     `json:"root_cause_bytes,omitempty"`
	RootShare float64   `json:"root_cause_share,omitempty"`

	// Survived says that the program went on after the failure.
	Survived bool `json:"survived,omitempty"`
	// Fatal says that the process did not go on, and that the command failed.
	Fatal bool `json:"fatal,omitempty"`

	Cause string       `json:"cause,omitempty"`
	Split *query.Split `json:"split,omitempty"`
	Cache *CacheInfo   `json:"cache,omitempty"`

	OtherProcesses []Neighbor `json:"other_processes,omitempty"`
	Contexts       []Stray    `json:"contexts,omitempty"`
}

// Message says what happened and what to try first.
func (f *Finding) Message() string { return strings.TrimSpace(f.What + " " + f.BestAdvice()) }

// BestAdvice returns the text of the first advice, if there is any.
func (f *Finding) BestAdvice() string {
	if len(f.Advice) == 0 {
		return ""
	}
	return f.Advice[0].Text
}

// IsGrowth reports whether a finding is about GPU memory that keeps growing.
func (f *Finding) IsGrowth() bool {
	return f.Kind == Leak || f.Kind == ObjectLeak || f.Kind == UnexplainedGrowth
}

// IsHarmless reports whether a finding is about memory that was merely held at the end.
func (f *Finding) IsHarmless() bool { return f.Kind == HeldAtExit && !f.Evidence.Uncertain }

// Space returns where the memory of a finding is counted.
func (f *Finding) Space() event.Space {
	switch {
	case f.Kind == ObjectLeak:
		return event.ObjectSpace
	case f.Evidence.Pinned:
		return event.PinnedSpace
	default:
		return event.DeviceSpace
	}
}

// Find returns a recording's findings, with at most so many harmless ones, and with sums in place of the smaller ones.
// A program has one for each stack that it does not free.
func Find(r *recording.Recording, limit int) []Finding {
	r = r.Unpacked()
	t, j := readTimeline(r), query.Alone(r)
	all := ofStacks(r, j, t, limit)
	all = append(all, ofRemainders(r, t, all)...)
	failed := ofOOM(r, j, all)
	all = slices.DeleteFunc(all, func(f Finding) bool { return f.isWithdrawn })
	all = slices.Concat(all, ofHost(r, t, all), failed, ofCaches(r, j, t, failed), ofRefusals(r))
	all = append(all, ofStrayContexts(r, all)...)
	addNeighbors(all, r, j)
	addHolders(all, j)
	return all
}

// BySize puts the largest first.
func BySize(all []Finding) {
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Compare(b.Bytes, a.Bytes) })
}
