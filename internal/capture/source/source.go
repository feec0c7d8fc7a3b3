// Package source has what the eBPF source and the shim have in common: their interface, and the code that
// answers a traced thread while it waits.
package source

import (
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/container"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/jit"
	"github.com/vramprof/vramprof/internal/target/modules"
	"github.com/vramprof/vramprof/internal/target/space"
)

// Source captures the hooked calls of one process tree.
type Source interface {
	// Limits returns what works less well on this machine.
	Limits() []Obstacle
	// Environment returns the command's environment, given the user's.
	Environment(user []string) []string
	// Follow names the tree's root, a process that is about to exec a program.
	Follow(pid int, program string) error
	// Poll delivers new calls and updates in order. If there are none, it waits for some milliseconds.
	Poll(Sink) error
	// WaitWhileIdle waits for longer than Poll does if there has been no call for a while, and reports whether it
	// has. The next Poll then does not wait. See Idleness.
	WaitWhileIdle() bool
	// Wake makes a waiting Poll or WaitWhileIdle return. Any goroutine may call it.
	Wake()
	// Interject makes Poll run a function after the calls so far, and before later ones. Any goroutine may call it.
	Interject(func())
	// Finish stops capturing and delivers all that is left.
	Finish(Sink) error
	Close() error
}

// Obstacle is a reason why a source does not work, or works less well, and what the user can do about it.
type Obstacle struct {
	Message, Fix string // Fix may be empty
	Cause        error  // for errors.Is; it may be nil
}

func (o Obstacle) Error() string { return warnings.Warning{Message: o.Message, Fix: o.Fix}.Text() }
func (o Obstacle) Unwrap() error { return o.Cause }

// Attacher is a Source that can also follow what is already running.
type Attacher interface {
	Source
	// Attach is used instead of Follow. It includes the process's current descendants.
	Attach(pid int) error
}

// Sink receives what a source saw.
type Sink interface {
	// Start announces a process after fork, and again after each exec.
	Start(Process)
	// Remap gives a process's new mappings. removed says that an address may now belong to different code.
	Remap(pid uint32, s *space.Space, removed bool)
	// Environment gives a process's variables as they are now. final says that
	// CUDA is about to read them.
	Environment(pid uint32, env []string, final bool)
	// Settings gives those of a process's allocators, whenever they are seen to have changed.
	Settings(pid uint32, s allocators.Settings)
	// PinnedBlocks gives those of PyTorch's host allocator, as they were while a thread of the process was waiting.
	PinnedBlocks(pid uint32, blocks []event.PinnedBlock)
	// Hooked says that calls to some functions will be reported from here on.
	Hooked(pid uint32, sites []hooks.Site)
	// Usage gives what NVML said while a thread of the process was waiting.
	Usage(pid uint32, r Reading)
	// Walk gives a step in a walk of the Python heap, as an event without its Process. It reports whether the walk is wanted.
	Walk(pid uint32, step event.Event) bool
	Call(*wire.Call)
	Exit(pid uint32)
	// ExitThread lets the sink forget a thread whose ID may never be reused. It may be delivered late.
	ExitThread(pid, tid uint32, order uint64)
	// Lost gives the number of records that have been dropped so far.
	Lost(total uint64)
	// Warn says what the source could not see of a process. The PID is AnyProcess if it is not known.
	Warn(pid uint32, w warnings.Warning)
}

// MaxProcesses is how many are followed at once.
const MaxProcesses = 16_000

// AnyProcess stands for a PID that is not known.
const AnyProcess = 0

// Process describes a process as it starts.
type Process struct {
	PID  uint32
	Name string
	container.Identity
	// Preexisting says that it was already running when tracing began.
	Preexisting bool
	// ArenasOnly says that frameworks' allocators are left unhooked.
	ArenasOnly bool
	// SamplesHost says that the functions of host memory are hooked.
	SamplesHost bool
	// ParentPID and ParentTID name the thread that forked it. They are 0 after exec.
	ParentPID, ParentTID uint32
	// PIDIsUncertain says that the process is in another PID namespace, so its PID may be that of a stranger here.
	PIDIsUncertain bool
	// Pinned reads PyTorch's cache of pinned memory. NewTracee sets it, unless ArenasOnly is set.
	Pinned *PinnedCache
	// Walker is nil if its Python heap is not to be read.
	Walker *Walker
	// Python resolves the Python frames in its calls. NewTracee sets it.
	Python *cpython.Process
	// Modules has the names of the modules in its calls. NewTracee sets it.
	Modules *modules.Names
	// Generated has the names of the code that it generates at run time. NewTracee sets it.
	Generated *jit.Names
	// Abbreviate says that a stack need not be sent again. NewTracee sets it.
	Abbreviate func(digest uint64)
}

// Options are a source's settings.
type Options struct {
	// Lossless makes a program wait when the ring is full.
	Lossless bool
	// User is the ID of the user that the command runs as.
	User int
	// Usage, if not nil, asks NVML about the GPUs that a process with this
	// environment can use, or with nil about all. It returns in a bounded time.
	Usage func(env []string) gpu.Usage
	// Scope, if not nil, makes a source find CUDA processes by itself, and follow
	// those that pass this test. It then never uses ptrace.
	Scope func(pid uint32) bool
	// ArenasOnly leaves frameworks' allocators unhooked.
	ArenasOnly bool
	// Holders lets Python heaps be read.
	Holders bool
	// Host samples host memory. Only the shim can do that.
	Host bool
	// Hurried, if not nil, reports whether the user has asked vramprof to end.
	Hurried func() bool
}
