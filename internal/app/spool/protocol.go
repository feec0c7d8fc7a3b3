// Package spool takes a run's files at once, and has another process write them.
//
// A write to a frozen file system, or to a FUSE daemon that hangs, cannot be
// interrupted, and a process cannot end before all of its threads have. So
// vramprof itself never touches the output folder. If it gives up waiting, the
// writer stays behind, and finishes when the folder answers again.
package spool

import "github.com/vramprof/vramprof/internal/app/outdir"

// Subcommand is the hidden command that Serve stands behind.
const Subcommand = "output-writer"

// order goes to the writer. The first has Claim.
type order struct {
	Claim *claim
	// Name and Data are the arguments of outdir.Dir.Put. With IsDraft, Data is for PutDraft.
	Name    string
	Data    []byte
	IsDraft bool
	// Begin and Close stand for the methods of outdir.Dir, and Last for its last Flush.
	Begin, Last, Close bool
}

// replaces reports whether an earlier order need not be sent once this one is.
func (o order) replaces(earlier order) bool {
	if o.IsDraft || o.Name == outdir.Recording {
		return earlier.IsDraft
	}
	return o.Name != "" && o.Name == earlier.Name
}

type claim struct {
	Path  string
	Force bool
	Owner *outdir.Owner
}

// progress comes back whenever the folder has answered. The first one only says
// that the writer has started.
type progress struct {
	// Done counts the orders that have been carried out, or have failed.
	Done int
	// Error is why the folder does not hold what it should. Cause says the same without a path.
	Error, Cause string
}
