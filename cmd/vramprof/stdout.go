package main

import (
	"cmp"
	"fmt"
	"os"
	"syscall"

	"github.com/vramprof/vramprof/internal/app/launch"
	"github.com/vramprof/vramprof/internal/base/safepath"
)

// stdout remembers its first error, so that a subcommand fails if its output was lost.
var stdout checkedOutput

type checkedOutput struct {
	used bool
	err  error
}

// Write always succeeds, because finish reports the error once for all writers.
func (o *checkedOutput) Write(data []byte) (int, error) {
	if o.used = true; o.err == nil {
		_, o.err = os.Stdout.Write(data)
	}
	return len(data), nil
}

// finish closes the stream, because a network file system reports a full disk only on close.
func (o *checkedOutput) finish() error {
	if !o.used {
		return nil
	}
	err := cmp.Or(o.err, os.Stdout.Close())
	if launch.StdoutWasClosed() {
		err = syscall.EBADF
	}
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write to standard output: %w", safepath.Cause(err))
}
