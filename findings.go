package vramprof

import (
	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Kind is a sort of finding. The values are those of the JSON report. Later versions may add more.
type Kind string

// The kinds. The manual gives the rule for each.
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
	// HeldAtExit is harmless, unless the finding is Uncertain.
	HeldAtExit Kind = "held_at_exit"
)

// Finding is one conclusion about a run, such as a leak.
type Finding struct {
	Kind Kind
	// Bytes is how much memory it is about. For OOM it is the size of the request.
	Bytes int64
	// Objects is how many blocks or objects it is about, and BytesPerSecond is how fast they grew. Either may be 0.
	Objects        int64
	BytesPerSecond float64
	// Message says what happened and what to try. Its words may change in later versions.
	Message string
	Process Process
	// Device is as [Device.Label]. It is empty if the finding is not about one GPU.
	Device string
	// Stack has the innermost frame first. It is empty if the finding has no stack.
	Stack []Frame
	// Category and Op describe the stack, as the labels of the same names do in a profile.
	Category, Op string
	// Cause is only for OOM. It is "capacity", "fragmentation" or "other_process", or empty if vramprof cannot tell.
	Cause string
	// Split is only for OOM on a GPU. It is the device's memory at the failure.
	Split *Split
	// Uncertain marks memory that was still growing, but for which there is too little evidence of a leak.
	Uncertain bool
	// Holders says what keeps the memory alive in a Python program, the largest first. For OOM that is all the memory
	// of the process on the device, and otherwise that from the Stack. It is empty if the Python heap was not read.
	Holders []Holder
	// Advice has what to try, the best first.
	Advice []Advice
	// RootCause is only for OOM. It is nil if vramprof cannot tell.
	RootCause *RootCause
}

// Advice is one thing to try.
type Advice struct {
	// Code names the advice, and does not change. The manual lists the codes. The words of Text may change.
	Code, Text string
	// SavesBytes is 0 if the saving cannot be worked out.
	SavesBytes int64
}

// RootCause says why a device was full. The request that failed is often only the one that came last.
type RootCause struct {
	// Name is "leak", "garbage", "stale", "no_backward", "model_state", "working_set", "fragmentation",
	// "other_process" or "limit". Later versions may add more.
	Name string
	// Bytes is how much of the device it had, and Share is that as a part of the whole, from 0 to 1.
	Bytes int64
	Share float64
	// These say where that memory comes from. Each is empty if it is not known.
	Process Process
	Stack   []Frame
	Holders []Holder
}

// Holder is the blocks that one chain of references leads to.
type Holder struct {
	// Path reads like Python, with indices collapsed, such as history[*]['logits']. A first part
	// in brackets says why there is no variable, such as [held by native code].
	Path           string
	Bytes, Objects int64
	// FreesBytes is what dropping the references that Path names would free. It is less than Bytes if other references keep some.
	FreesBytes int64
	// DType and Shape are empty unless all the tensors agree.
	DType, Shape string
	// ViewBytes is the size of the tensors if they are views of larger storages, and otherwise 0.
	ViewBytes int64
}

// Process is a process that was traced. Fields that are not known are empty.
type Process struct {
	PID              int
	Name, Host, Rank string

	Container, Pod, Namespace string
}

// Frame is one call in a stack. File is empty and Line is 0 if they are not known.
type Frame struct {
	Function, File string
	Line           int
}

// Findings returns all findings, in the order of the JSON report: the largest first.
// That includes the harmless kind HeldAtExit.
func (r *Report) Findings() (all []Finding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.report.Findings() {
		all = append(all, findingOf(&f))
	}
	return all
}

// Answer returns the finding that the summary leads with, or nil if nothing is wrong.
func (r *Report) Answer() *Finding {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f := r.report.Answer(); f != nil {
		return new(findingOf(f))
	}
	return nil
}

func findingOf(f *findings.Finding) Finding {
	e := &f.Evidence
	public := Finding{
		Kind: Kind(f.Kind), Bytes: f.Bytes, Objects: e.Objects, BytesPerSecond: e.BytesPerSecond,
		Message: f.Message(), Cause: e.Cause, Uncertain: e.Uncertain,
		Process: processOf(f.Process), Stack: framesOf(f.Stack), Holders: holdersOf(f.Holders),
	}
	if f.Device != nil {
		public.Device = f.Device.Label()
	}
	if e.Split != nil {
		public.Split = new(splitOf(e.Split))
	}
	if f.Stack != nil {
		public.Category, public.Op = f.Stack.Category, f.Stack.Op
	}
	for _, a := range f.Advice {
		public.Advice = append(public.Advice, Advice{a.Code, a.Text, a.SavesBytes})
	}
	if e.RootCause != "" {
		public.RootCause = &RootCause{string(e.RootCause), e.RootBytes, e.RootShare, processOf(f.Root.Process), framesOf(f.Root.Stack), holdersOf(f.Root.Holders)}
	}
	return public
}

func processOf(p *event.Process) Process {
	if p == nil {
		return Process{}
	}
	return Process{int(p.PID), p.Name, p.Host, p.Rank, p.Container, p.Pod, p.Namespace}
}

func framesOf(s *stacks.Stack) (all []Frame) {
	if s == nil {
		return nil
	}
	for _, frame := range s.Frames() {
		all = append(all, Frame{frame.Function, frame.File, frame.Line})
	}
	return all
}

func holdersOf(holders []query.Holder) (all []Holder) {
	for _, h := range holders {
		all = append(all, Holder{h.Path, h.Bytes, h.Objects, h.FreesBytes, h.DType, h.Shape, h.ViewBytes})
	}
	return all
}
