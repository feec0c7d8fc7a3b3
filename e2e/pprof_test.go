package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/pprof/profile"
)

// pprofTool is the binary behind `go tool pprof`, or empty where there is no Go.
var pprofTool = sync.OnceValues(func() (string, error) {
	path, err := exec.Command("go", "tool", "-n", "pprof").Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", nil
	}
	return strings.TrimSpace(string(path)), err
})

// pprof returns what `go tool pprof` prints.
func pprof(t testing.TB, args ...string) []byte {
	t.Helper()
	tool, err := pprofTool()
	must(t, err)
	if tool == "" {
		t.Skip("needs Go, for pprof")
	}
	var stderr bytes.Buffer
	cmd := exec.Command(tool, args...)
	// It keeps a copy of what it fetches.
	cmd.Stderr, cmd.Env = &stderr, append(os.Environ(), "PPROF_TMPDIR="+stage)
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return output
}

// heapProfile is a profile as pprof understood it.
type heapProfile struct{ *profile.Profile }

// readProfile returns nil if there is no such file.
func readProfile(t testing.TB, path string) *heapProfile {
	t.Helper()
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	must(t, err)
	p, err := profile.ParseData(data)
	must(t, err)
	return &heapProfile{p.Compact()}
}

// counts are a sample's four values. The tags are the simulator's names for them.
type counts struct {
	AllocObjects int64 `json:"allocated_objects"`
	AllocBytes   int64 `json:"allocated_bytes"`
	InUseObjects int64 `json:"live_objects"`
	InUseBytes   int64 `json:"live_bytes"`
}

func (c counts) plus(d counts) counts {
	return counts{c.AllocObjects + d.AllocObjects, c.AllocBytes + d.AllocBytes, c.InUseObjects + d.InUseObjects, c.InUseBytes + d.InUseBytes}
}

type sample struct{ *profile.Sample }

func (p *heapProfile) samples() (all []sample) {
	if p != nil {
		for _, s := range p.Sample {
			all = append(all, sample{s})
		}
	}
	return all
}

// handedOut returns the samples of memory that a call returned. The simulator's
// count has neither what a pool keeps nor the cost of a context.
func (p *heapProfile) handedOut() []sample {
	return slices.DeleteFunc(p.samples(), func(s sample) bool { return s.isKeptByPool() || s.isRemainder() })
}

func (s sample) isKeptByPool() bool {
	return s.label("state") == "cached" && s.label("allocator") == "cuda"
}

func (s sample) isRemainder() bool { return s.label("state") == "unexplained" }

// at returns the samples whose leaf is a function.
func (p *heapProfile) at(leaf string) []sample {
	return slices.DeleteFunc(p.samples(), func(s sample) bool { return s.functions()[0] != leaf })
}

// only returns the one sample whose leaf is a function.
func (p *heapProfile) only(t testing.TB, leaf string) sample {
	t.Helper()
	found := p.at(leaf)
	if len(found) != 1 {
		t.Fatalf("%d samples have the leaf %s, want 1; the profile has\n%s",
			len(found), leaf, tail(strings.Join(keys(p.byStack()), "\n")))
	}
	return found[0]
}

// byStack sums the samples by everything that is the same from run to run.
func (p *heapProfile) byStack() map[string]counts {
	if p == nil {
		return nil
	}
	sums := map[string]counts{}
	// The remainder depends on when NVML was asked.
	for _, s := range slices.DeleteFunc(p.samples(), sample.isRemainder) {
		labels := maps.Clone(s.Label)
		delete(labels, "pid")
		// Only the shim gives these.
		delete(labels, "dtype")
		delete(labels, "shape")
		// Without a shape, a freed temporary of a parameter's size looks like its gradient.
		if s.label("category") == "temporaries" {
			labels["category"] = []string{"gradients"}
		}
		key := fmt.Sprint(labels, s.NumLabel)
		for _, location := range s.Location {
			for _, line := range location.Line {
				key += fmt.Sprintf(" < %s:%d", line.Function.Name, line.Line)
			}
			if location.Mapping != nil {
				key += fmt.Sprintf(" (%s+%#x)", filepath.Base(location.Mapping.File), location.Address)
			}
		}
		sums[key] = sums[key].plus(s.counts())
	}
	return sums
}

func total(samples []sample) (sum counts) {
	for _, s := range samples {
		sum = sum.plus(s.counts())
	}
	return sum
}

func (s sample) counts() counts { return counts{s.Value[0], s.Value[1], s.Value[2], s.Value[3]} }

func (s sample) label(name string) string { return strings.Join(s.Label[name], ",") }

// lines returns the stack, leaf first, with inlined calls in their places.
func (s sample) lines() (all []profile.Line) {
	for _, location := range s.Location {
		all = append(all, location.Line...)
	}
	return all
}

func (s sample) functions() (names []string) {
	for _, line := range s.lines() {
		names = append(names, line.Function.Name)
	}
	return names
}
