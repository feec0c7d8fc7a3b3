// Package spool accepts a run's files without blocking, and has another process write them.
//
// A write to a frozen file system, or to a FUSE daemon that hangs, cannot be interrupted, and a process cannot
// exit before all of its threads do. So vramprof itself never touches the output folder. If it gives up
// waiting, the writer process keeps running, and finishes when the file system responds again.
package spool

import "github.com/vramprof/vramprof/internal/app/outdir"

// Subcommand is the hidden subcommand that calls Serve.
const Subcommand = "output-writer"

// request goes to the writer. The first request has Claim set.
type request struct {
	Claim *Options // gob leaves out its functions
	// Name and Data are the arguments of outdir.Dir.Put. With IsDraft, Data is for PutDraft.
	Name    string
	Data    []byte
	IsDraft bool
	// Begin and Close call those methods of outdir.Dir, and Last calls its last Flush.
	Begin, Last, Close bool
}

// replaces reports whether this request makes an earlier, unsent one unnecessary.
func (r request) replaces(earlier request) bool {
	if r.IsDraft || r.Name == outdir.Recording {
		return earlier.IsDraft
	}
	return r.Name != "" && r.Name == earlier.Name
}

// progress is sent back whenever the file system has responded. The first one only says that the writer has
// started.
type progress struct {
	// Done counts the requests that have been completed or have failed.
	Done int
	// Error says why the folder is out of date. Cause says the same without a path.
	Error, Cause string
}
