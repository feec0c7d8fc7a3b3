package wire

// #include "wire.h"
import "C"

import (
	"encoding/binary"
	"unsafe"
)

// MaxRank is the most dimensions that a reported shape has.
const MaxRank = C.MAX_RANK

// Labels is struct labels, which goes with a stack but is no part of it.
type Labels struct {
	// NodesMade counts the autograd nodes that the thread has made. Node is the number of the one that it
	// is running backward.
	NodesMade, Node uint64
	// Thread is PyTorch's number for the thread, or 0. NodeThread is that of the thread that made Node,
	// or 0 outside a backward pass.
	Thread, NodeThread uint32
	// Module is a number from modules.Names, or 0.
	Module uint32
	Shape  Shape
}

// Shape describes the tensor that is being made.
type Shape struct {
	Known       bool
	DType, Rank uint8
	Sizes       [MaxRank]uint64
}

// labelsImage has the layout of struct labels.
type labelsImage struct {
	nodesMade, node            uint64
	thread, nodeThread, module uint32
	hasShape, dtype, rank, _   uint8
}

var _ [C.sizeof_struct_labels - 8*MaxRank]byte = [unsafe.Sizeof(labelsImage{})]byte{}

func (l *Labels) decode(data []byte) error {
	const fixed = int(unsafe.Sizeof(labelsImage{}))
	if len(data) < fixed {
		return errMalformed
	}
	r := *(*labelsImage)(unsafe.Pointer(&data[0]))
	if r.rank > MaxRank || len(data) < fixed+8*int(r.rank) {
		return errMalformed
	}
	*l = Labels{r.nodesMade, r.node, r.thread, r.nodeThread, r.module, Shape{Known: r.hasShape != 0, DType: r.dtype, Rank: r.rank}}
	for i := range int(r.rank) {
		l.Shape.Sizes[i] = binary.LittleEndian.Uint64(data[fixed+8*i:])
	}
	return nil
}
