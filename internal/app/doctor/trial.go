package doctor

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
)

//go:embed trial.py
var trialScript string

// A first import of a large framework can take minutes on a network disk.
const trialTimeout = 5 * time.Minute

// trial profiles a small program of one framework, and reports whether the
// bytes in use equal the framework's own count.
func (r report) trial(python, name string) bool {
	// trial.py has a table of its programs, by the framework's name.
	if !strings.Contains(trialScript, strconv.Quote(name)+":") {
		r.line(limited, name, "the trial was skipped, because vramprof has no trial program for this framework")
		return true
	}
	counted, profile, err := runTrial(python, name)
	if err != nil {
		r.line(fails, name, "the trial did not run: %v", err)
		return false
	}
	used := profile.At(query.End).Where(func(e *query.Entry) bool { return e.OnDevice() && e.Allocator != allocators.CUDA }).Totals().Used.Bytes
	if used == counted && used > 0 && len(profile.Warnings().Serious()) == 0 {
		r.line(works, name, "in a trial, vramprof and %s both counted %s in use", name, quantity.Count(used, "byte"))
		return true
	}
	r.line(fails, name, "in a trial, vramprof counted %s of arrays and %s counted %s",
		quantity.Count(used, "byte"), name, quantity.Count(counted, "byte"))
	for _, warning := range profile.Warnings() {
		r.line(limited, name, "%v", warning)
	}
	return false
}

func runTrial(python, name string) (counted int64, profile *query.Job, err error) {
	self, err1 := os.Executable()
	folder, err2 := os.MkdirTemp("", "vramprof-doctor-")
	defer os.RemoveAll(folder)
	if err := errors.Join(err1, err2); err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), trialTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, self, "run", "-o", folder, "--", python, "-c", trialScript, name)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // vramprof passes it on
	cmd.Dir, cmd.WaitDelay = folder, 10*time.Second
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return 0, nil, fmt.Errorf("it took more than %v", trialTimeout)
	case err != nil:
		return 0, nil, fmt.Errorf("%s (%w)", cmp.Or(lastLine(output), lastLine(stderr.Bytes())), err)
	}
	if counted, err = strconv.ParseInt(lastLine(output), 10, 64); err != nil {
		return 0, nil, fmt.Errorf("%s did not report its memory use: %w", name, err)
	}
	profile, err = query.Open([]string{folder})
	return counted, profile, err
}

func lastLine(text []byte) string {
	text = bytes.TrimSpace(text)
	return string(text[bytes.LastIndexByte(text, '\n')+1:])
}
