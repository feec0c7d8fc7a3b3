package vramprof

import "github.com/vramprof/vramprof/internal/analysis/findings"

// Kind is a sort of finding. The values are those of the JSON report. Later versions may add more.
type Kind string

// The kinds. The manual gives the rule for each.
const (
	OOM               Kind = "oom"
	Leak              Kind = "leak"
	ObjectLeak        Kind = "object_leak"
	FreedLate         Kind = "freed_late"
	Fragmentation     Kind = "fragmentation"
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

func findingOf(f *findings.Finding) Finding {
	p := f.Process
	public := Finding{
		Kind: Kind(f.Kind), Bytes: f.Bytes, Objects: f.Evidence.Objects, BytesPerSecond: f.Evidence.BytesPerSecond,
		Message: f.Message(), Cause: f.Evidence.Cause, Uncertain: f.Evidence.Uncertain,
		Process: Process{int(p.PID), p.Name, p.Host, p.Rank, p.Container, p.Pod, p.Namespace},
	}
	if f.Device != nil {
		public.Device = f.Device.Label()
	}
	if f.Evidence.Split != nil {
		public.Split = new(splitOf(f.Evidence.Split))
	}
	for _, h := range f.Holders {
		public.Holders = append(public.Holders, Holder{h.Path, h.Bytes, h.Objects, h.FreesBytes, h.DType, h.Shape, h.ViewBytes})
	}
	if f.Stack != nil {
		public.Category, public.Op = f.Stack.Category, f.Stack.Op
		for _, frame := range f.Stack.Frames() {
			public.Stack = append(public.Stack, Frame{frame.Function, frame.File, frame.Line})
		}
	}
	return public
}
