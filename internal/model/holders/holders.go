// Package holders has the plain types that say what keeps GPU memory alive in a Python program.
package holders

import "strings"

// Heap is what one walk of a Python heap has found.
type Heap struct {
	// Tensors has each piece of GPU memory once, however many tensors view it.
	Tensors []Tensor
	// Pinned has the same for PyTorch's tensors in pinned host memory.
	Pinned []Tensor
	// Containers has the largest first. It is nil unless they were asked for, and the whole heap was read.
	Containers []Container
	// Partial says that the walk did not see the whole heap, so a missing tensor may still have a holder.
	Partial bool
	// Problem says why the tensors of one framework are missing, although those of another were found.
	Problem error
}

// Tensor is the memory of a framework's tensor or array.
type Tensor struct {
	// Address and Bytes are those of the whole storage. The allocator's block can be larger.
	Address uint64
	Bytes   int64
	// Ordinal is the process's own number for the GPU, or -1 if it is not known.
	Ordinal int
	Holding
}

// Holding says what holds a tensor, and what the tensor is. It has names, types and sizes, and never a value.
type Holding struct {
	Path Path `cbor:"path,omitempty"`
	// FreedBy has bit n set if dropping the references that the first n+1 parts of Path name would free the memory.
	FreedBy uint64 `cbor:"freed_by,omitempty"`

	// DType and Shape are those of the tensor at the end of Path, such as float32 and 16x256x512.
	DType string `cbor:"dtype,omitempty"`
	Shape string `cbor:"shape,omitempty"`
	// ViewBytes is the size of that tensor if it is a view of a larger storage, and otherwise 0.
	ViewBytes int64 `cbor:"view_bytes,omitempty"`

	// Category is set if any reference to the memory shows what it is for. That reference need not be on Path.
	Category string `cbor:"category,omitempty"`
	// Module and ModuleClass name the layer of a parameter, of its gradient or of its optimizer state.
	Module      string `cbor:"module,omitempty"`
	ModuleClass string `cbor:"module_class,omitempty"`
	// Trainable marks a parameter that gets a gradient.
	Trainable bool `cbor:"trainable,omitempty"`
	// Eval marks a parameter of a module that is in evaluation mode.
	Eval bool `cbor:"eval,omitempty"`
	// Optimizer is the class of an optimizer that has the parameter, such as AdamW. It is set before the first step too.
	// A class that is not PyTorch's own has its module in front.
	Optimizer string `cbor:"optimizer,omitempty"`
}

// These bound what one holding can cost an output, which makes a frame of each part of its path.
const maxPathBytes, maxPathParts, maxNameBytes = 16 << 10, 256, 4 << 10

// IsBounded reports whether a recording may have the holding.
func (h *Holding) IsBounded() bool {
	return h.Path != "" && len(h.Path) <= maxPathBytes && strings.Count(string(h.Path), separator) < maxPathParts &&
		len(h.DType)+len(h.Shape)+len(h.Category)+len(h.Module)+len(h.ModuleClass)+len(h.Optimizer) <= maxNameBytes
}

// Occasion says why a heap was walked.
type Occasion string

// The occasions. A thread of the process waits during the first two, and the process runs on during the others.
const (
	AtFailure Occasion = "failure"
	AtExit    Occasion = "exit"
	NearPeak  Occasion = "peak"
	OnGrowth  Occasion = "growth"
	OnDemand  Occasion = "demand"
)
