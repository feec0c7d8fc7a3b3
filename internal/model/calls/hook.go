// Package calls describes the functions that vramprof watches: where each one
// lives, where its arguments are and what a call means. A new function is a new row.
package calls

import (
	"regexp"
	"slices"
	"strings"
)

// Library says which files may hold a hooked function.
type Library uint8

const (
	// Driver is libcuda. Frameworks define forwarding functions of the same
	// names, which are left alone.
	Driver Library = iota
	// Runtime is libcudart, or any file that links it statically.
	Runtime
	// Loader is the dynamic loader, or a static program that has one built in.
	Loader
	// CLibrary is glibc or musl.
	CLibrary
	// Python is CPython, as a program or a library.
	Python
	// Torch is the libraries that have the tensors and the autograd engine of PyTorch.
	Torch
	// NVTX is the copy of NVIDIA's functions for named ranges that torch.cuda.nvtx calls.
	NVTX
	// Malloc is any file that defines malloc and free, such as glibc, jemalloc or tcmalloc.
	Malloc
	// Julia is Julia's runtime.
	Julia
	// FirstFramework and all later values are given out by the package allocators.
	FirstFramework
)

// IsFramework reports whether a library has an allocator of its own.
func (l Library) IsFramework() bool { return l >= FirstFramework }

// IsHost reports whether the library's functions are hooked only to sample host memory.
func (l Library) IsHost() bool { return l == Malloc || l == Julia }

// IsCUDA reports whether the library is CUDA's driver or runtime.
func (l Library) IsCUDA() bool { return l == Driver || l == Runtime }

// Op is what a call means.
type Op uint8

// The operations, each with the fields that it uses.
const (
	Alloc  Op = iota + 1 // Address, and the fields of its Shape; Stream and Handle (a pool) if async
	Import               // Address: memory that another process owns
	Free                 // Address; Stream if async

	CreateHandle // Handle, Size, Location, Device
	MapHandle    // Address, Size, Handle
	Unmap        // Address, Size
	Unreserve    // Address, Size: a range of addresses goes back to CUDA
	RetainHandle // Handle
	ExportHandle // Handle, Address (the descriptor), Flags (the handle type)
	ImportHandle // Handle, Address (the descriptor), Flags (the handle type)
	ReleaseHandle

	CreateContext  // Handle, Device
	AttachContext  // Handle
	DetachContext  // Handle
	DestroyContext // Handle
	SetContext     // Handle
	PushContext    // Handle
	PopContext
	RetainPrimary  // Handle, Device
	ReleasePrimary // Device
	ResetPrimary   // Device; without it, the thread's
	SetDevice      // Device
	IdentifyDevice // Device, UUIDLow, UUIDHigh

	CreatePool   // Handle, Device, Location, Flags (the allocation type)
	NamePool     // a default pool: Handle, Device; Location and Flags unless on a device
	CreateStream // Stream; Handle if it is for a green context
	BeginCapture // Stream
	EndCapture   // Stream, Handle (the graph)
	RecordEvent  // Handle, Stream
	WaitEvent    // Handle, Stream
	AddAllocNode
	BindHandle // something that is not followed now keeps virtual memory alive

	CreateGreen  // Handle, Device: a green context, which is a share of the primary one
	DestroyGreen // Handle
	ConvertGreen // Handle, Address (the context handle that now stands for it)
	MapExternal  // Address: memory that another API, such as Vulkan, owns

	SetPoolAttribute // Handle, Flags (which), Size (the value)
	TrimPool         // Handle, Size
	DestroyPool      // Handle
	UsePool          // Handle, and a place as for NamePool: the pool that plain async allocations come from
	CurrentPool      // Handle, Device: asks for that pool
	LoadModule       // Handle
	LoadLibrary      // Handle: a module that belongs to no context
	UnloadModule     // Handle
	CreateGraph      // Handle
	DestroyGraph     // Handle

	ReportBlock // Address, Size (negative for a free), Total (in use afterwards), Device (a c10::Device)
	TraceBlock  // Address, Size, Flags (BFCAllocation, or else a free)
	ReportOOM   // Size, Device (a c10::Device, if known)
	SeekChunk   // Handle (the allocator), Total (in use before)
	TakeChunk   // Handle, Address, Total (in use afterwards)
	PoolAlloc   // Address, Size
	PoolTake    // Address, Size, Device (a Context of MXNet): a block has been handed out
	PoolFree    // Address
	ExpectTemp  // Size: the thread's next block is the temporary buffer of a compiled function
	Grow        // never hooked: CUDA memory that is allocated under it is an arena
	GrowFor     // Stream: like Grow, but it tells the stream whose request the cache could not serve
	EnterPool   // Handle and Address (the two halves of its ID): requests go to a private pool from now on
	LeavePool   // Handle, Address

	QueueOp   // Handle (an op), Device (a Context of MXNet): another thread will run it
	RunOp     // Handle: the thread begins to run that op
	BindModel // Handle (the list for a model's parameters), Address (that for their gradients)
	BindArray // Handle (a list): the thread makes an array for that list

	Backward   // a backward pass begins
	MakeTensor // Address (its sizes), Size (how many), and Format (a c10::ScalarType) or Handle (a c10::TensorImpl)

	PushRange // the first NameWords fields: the bytes at the start of its name
	PopRange

	Init     // CUDA is about to read its environment variables
	Load     // the loader has changed the list of libraries
	Fork     // a process is about to be made
	Exec     // a program is about to be replaced: Address (its path), Handle (its environment)
	Exit     // a process is about to end
	Finalize // an interpreter is about to free everything

	BeginExit // the exit handlers are about to run, and one of them shuts the driver down

	HostAlloc       // Address, Size
	HostAllocAround // the same, but it may call another of these, which must then not count
	HostNew         // Address, Size: it may throw, so a sampled call goes to its Substitute
	HostFree        // Address
	HostMap         // Address, Size, Format, Flags
	HostUnmap       // Address, Size
	HostRemap       // Address, Size, Handle, Height
	NewCell         // Address, Size: an object of a garbage collector, with its header
	NewObject       // the same, but Size is without the header
	Collect         // Address of such an object, and in Flags whether it has survived a collection
)

// Shape says how an allocation's size and place follow from its fields.
type Shape uint8

// The shapes, each with the fields that give its size.
const (
	Linear       Shape = iota // Size
	Pitched                   // Size (the pitch), Height, Depth; Width stands in if the call failed
	Managed                   // Size
	Async                     // Size
	Pinned                    // Size
	DriverArray               // Width, Height, Depth, Levels, Flags, Format (a CUarray_format), Channels
	RuntimeArray              // the same, but Format and Channels each hold two channels' bits
)

// Field names one value of a call.
type Field uint8

// The fields. Op and Shape say what each means.
const (
	Address Field = iota
	Size
	Width
	Height
	Depth
	Levels
	Format
	Channels
	Flags
	Handle
	Stream
	Location
	Device
	UUIDLow
	UUIDHigh
	Total
	Code   // the result, for a Condition
	Fields // how many there are
)

// Operand says where a value is, in terms of the function's C parameters.
type Operand struct {
	Param   int
	Offset  int
	Bytes   int  // 4 or 8; 0 if the call has no such value
	Pointer bool // the value is at Offset from where Param points, not in Param itself
}

// Operands has an Operand for each field that a call provides.
type Operands [Fields]Operand

// ByValue describes a structure that is passed by value and is too large for
// registers.
type ByValue struct{ Param, Bytes int }

// Condition is a test of one field. The zero value always holds.
type Condition struct {
	Field       Field
	Mask, Value uint64
	Not         bool
}

// Result is the Param of an operand that is in the function's result.
const Result = -1

// Proof is what a file's code must show before a function in it is hooked. A
// name does not tell whether the function is called, or how its objects are laid out.
type Proof struct {
	// Caller is the start of the name of a function that must call the hooked one.
	// A file that has no such function passes, and is checked at run time.
	Caller string
	// Witness is the start of the name of a function that must use the member at Offset, which the row reads.
	Witness string
	Use     Use
	Offset  int
}

// Use is what a Proof's witness does with a member.
type Use uint8

// The uses.
const (
	Loads Use = iota
	Lowers
	LoadsFlags
)

// BFCAllocation is the length of "MemoryAllocation", which the BFC allocator passes
// for an allocation. For a free it passes a longer word.
const BFCAllocation = 16

// Hook is one row of the table.
type Hook struct {
	Library Library
	Symbol  string
	// Aliases are other functions with the same parameters and meaning.
	Aliases []string
	// Substitute is the Symbol of a function that does the same, but never throws.
	Substitute string
	// Partial says that Symbol is only a part of the name. It is for functions
	// that are not hooked, whose parameters do not matter.
	Partial bool
	// Clones says that the compiler's copies for constant arguments are hooked
	// too. They drop those arguments, so only the first may be an operand.
	Clones   bool
	Proof    Proof
	Op       Op
	Shape    Shape
	Operands Operands
	ByValue  ByValue
	// Params is how many parameters it has, if that is more than registers hold.
	Params int
	// ReportIf and StackIf spare the source work that nobody needs.
	ReportIf, StackIf Condition
	// PerThread marks a _ptsz form, for which stream 0 is the thread's own.
	PerThread bool
}

// Matches reports whether the row is for a symbol.
func (h *Hook) Matches(name string) bool {
	if h.Partial {
		return strings.Contains(name, h.Symbol)
	}
	suffix, found := strings.CutPrefix(name, h.Symbol)
	return found && (suffix == "" || h.Clones && cloneSuffix.MatchString(suffix)) || slices.Contains(h.Aliases, name)
}

// Any other suffix is that of a part of the function, or of a copy with other arguments.
var cloneSuffix = regexp.MustCompile(`^\.constprop\.\d+$`)

// Has reports whether the call provides a field.
func (h *Hook) Has(f Field) bool { return h.Operands[f].Bytes != 0 }

// Arg is a parameter of 8 bytes. Parameters count from 0.
func Arg(param int) Operand { return Operand{Param: param, Bytes: 8} }

// IntArg is a parameter of 4 bytes.
func IntArg(param int) Operand { return Operand{Param: param, Bytes: 4} }

// Member is 8 bytes of a structure that is passed by value.
func Member(param, offset int) Operand { return Operand{Param: param, Offset: offset, Bytes: 8} }

func out(param int) Operand { return At(param, 0) }

// At is 8 bytes at an offset from where a parameter points.
func At(param, offset int) Operand {
	return Operand{Param: param, Offset: offset, Bytes: 8, Pointer: true}
}

func intAt(param, offset int) Operand {
	return Operand{Param: param, Offset: offset, Bytes: 4, Pointer: true}
}
