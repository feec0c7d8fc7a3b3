package vramprof

import "github.com/vramprof/vramprof/internal/analysis/findings"

// Finding is one conclusion about a run, such as a leak.
type Finding struct {
	// Kind is the same as in the JSON report, such as "leak" or "oom". Later versions may add more.
	Kind string
	// Bytes is how much memory it is about. For "oom" it is the size of the request.
	Bytes int64
	// Message says what happened and what to try. Its words may change in later versions.
	Message string
	Process Process
	// Device is as [Device.Label]. It is empty if the finding is not about one GPU.
	Device string
	// Stack has the innermost frame first. It is empty if the finding has no stack.
	Stack []Frame
	// Category and Op describe the stack, as the labels of the same names do in a profile.
	Category, Op string
	// Cause is only for "oom". It is "capacity", "fragmentation" or "other_process", or empty if vramprof cannot tell.
	Cause string
	// Split is only for "oom" on a GPU. It is the device's memory at the failure.
	Split *Split
	// Uncertain marks memory that was still growing, but for which there is too little evidence of a leak.
	Uncertain bool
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
// That includes the harmless kind "held_at_exit".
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
		Kind: string(f.Kind), Bytes: f.Bytes, Message: f.Message(), Cause: f.Evidence.Cause, Uncertain: f.Evidence.Uncertain,
		Process: Process{int(p.PID), p.Name, p.Host, p.Rank, p.Container, p.Pod, p.Namespace},
	}
	if f.Device != nil {
		public.Device = f.Device.Label()
	}
	if f.Evidence.Split != nil {
		public.Split = new(splitOf(f.Evidence.Split))
	}
	if f.Stack != nil {
		public.Category, public.Op = f.Stack.Category, f.Stack.Op
		for _, frame := range f.Stack.Frames() {
			public.Stack = append(public.Stack, Frame{frame.Function, frame.File, frame.Line})
		}
	}
	return public
}
