//go:build frameworks

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/heap"
	"github.com/vramprof/vramprof/internal/target/space"
	"github.com/vramprof/vramprof/internal/target/tensors"
)

// holderKind is what torch_holders.py knows about one of its tensors.
type holderKind struct {
	Path, DType, Shape, Category, Module string
	Address                              uint64
	Bytes                                int64
	IsView                               bool `json:"is_view"`
	// Dropped is the start of Path that the program has dropped, and Frees says whether that frees the tensor.
	Dropped string
	Frees   bool
}

func (k holderKind) hasPath(path string) bool {
	return matches(path, "^"+strings.ReplaceAll(regexp.QuoteMeta(k.Path), `\.\.\.`, ".*")+"$")
}

type holderCounters struct {
	Kinds []holderKind
	// Evaluated has the addresses of the storages that each path evaluates to, or nil if it is not Python.
	Evaluated map[string][]uint64
	Freed     map[string]int64
	// Rounding is the unit of the allocator's blocks.
	Rounding int64
}

// walkTarget opens a process for walks like those of vramprof. Unlike a profile, their results have addresses.
func walkTarget(t *testing.T, pid int) heap.Process {
	t.Helper()
	s, err := space.Read(uint32(pid), nil)
	must(t, err)
	t.Cleanup(s.Release)
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	must(t, err)
	t.Cleanup(func() { memory.Close() })
	return heap.Process{PID: uint32(pid), Memory: memory, Space: s, Python: new(cpython.Process).Locate(s)}
}

// predictedBytes returns the size of the blocks that dropping the start of a path is said to free.
func predictedBytes(found []holders.Tensor, dropped string, rounding int64) (bytes int64) {
	for _, tensor := range found {
		start := ""
		for n, part := range tensor.Path.Parts() {
			if start += part; start == dropped && tensor.FreedBy>>n&1 != 0 {
				bytes += (tensor.Bytes + rounding - 1) / rounding * rounding
			}
		}
	}
	return bytes
}

// holderPath returns the path of a sample of a profile by holder.
func (s sample) holderPath() string {
	parts := s.functions()
	slices.Reverse(parts)
	return strings.Join(parts, "")
}

func TestKindsOfHolder(t *testing.T) {
	eachCase(t, []string{"torch216", "torch211", "torch25"}, func(t *testing.T, j *job, version string) {
		j.varies = true
		command := append(j.inEnvironment(version, "python"), workload(t, "torch_holders.py"), "exit", countersFile, "--check")
		if version == "torch216" {
			command = append(command, "--ipython")
		}
		c, expressions := checkHolders(t, j, command)
		t.Logf("%d kinds, %d expressions and %d drops", len(c.Kinds), expressions, len(c.Freed))
		if len(c.Kinds) < 40 || expressions < 25 || len(c.Freed) < 40 {
			t.Error("too little was checked")
		}
	})
}

// checkHolders runs a program that uses path_checks.py. It returns how many paths were Python expressions.
func checkHolders(t *testing.T, j *job, command []string) (holderCounters, int) {
	t.Helper()
	p := j.start(command...)
	pid, _ := strconv.Atoi(p.awaitOutput(`ready (\d+)\n`)[1])
	// Each source gets one of the two kinds of walk.
	walked, err := tensors.Read(t.Context(), walkTarget(t, pid), heap.Options{Running: j.source.privileged})
	must(t, err)
	j.wantEqual("whether the walk is partial", walked.Partial, false)
	found := walked.Tensors
	var paths []string
	for _, tensor := range found {
		paths = append(paths, tensor.Path.String())
	}
	line, err := json.Marshal(paths)
	must(t, err)
	p.send(string(line) + "\n")
	p.wait().wantStatus(0).wantNoStderr(`vramprof: (warning|incomplete): .*`)

	c := readCounters[holderCounters](j, countersFile)
	expressions := wantEvaluated(t, found, c)
	for _, kind := range c.Kinds {
		wantKind(t, kind, found, c)
	}
	wantKindsInProfile(t, c.Kinds, readProfile(t, j.path(j.out, "holders.pb.gz")))
	return c, expressions
}

// wantEvaluated checks every path that is Python, and returns their number.
func wantEvaluated(t *testing.T, found []holders.Tensor, c holderCounters) (expressions int) {
	t.Helper()
	for _, tensor := range found {
		if addresses := c.Evaluated[tensor.Path.String()]; addresses != nil {
			if expressions++; !slices.Contains(addresses, tensor.Address) {
				t.Errorf("%s evaluates to %#x, and not to %#x", tensor.Path, addresses, tensor.Address)
			}
		}
	}
	return expressions
}

func wantKind(t *testing.T, kind holderKind, found []holders.Tensor, c holderCounters) {
	t.Helper()
	i := slices.IndexFunc(found, func(tensor holders.Tensor) bool { return tensor.Address == kind.Address })
	if i < 0 {
		t.Errorf("%s was not found", kind.Path)
		return
	}
	tensor := found[i]
	if !kind.hasPath(tensor.Path.String()) {
		t.Errorf("the path is %s, want %s", tensor.Path, kind.Path)
	}
	got := kind
	got.Bytes, got.DType, got.Shape, got.IsView = tensor.Bytes, tensor.DType, tensor.Shape, tensor.ViewBytes != 0
	if got.Category, got.Module = tensor.Category, tensor.Module; got != kind {
		t.Errorf("the tensor is %+v, want %+v", got, kind)
	}
	if freed, predicted := c.Freed[kind.Dropped], predictedBytes(found, kind.Dropped, c.Rounding); kind.Dropped != "" &&
		(predicted != freed || kind.Frees != (freed >= kind.Bytes)) {
		t.Errorf("dropping %s has freed %d bytes, and %d were predicted; the tensor has %d", kind.Dropped, freed, predicted, kind.Bytes)
	}
}

// wantKindsInProfile checks the walk that vramprof has made at the failure, or else at the end.
func wantKindsInProfile(t *testing.T, kinds []holderKind, p *heapProfile) {
	t.Helper()
	for _, kind := range kinds {
		if !slices.ContainsFunc(p.where("state=used"), func(s sample) bool {
			return kind.hasPath(s.holderPath()) && s.counts().InUseBytes >= kind.Bytes &&
				(kind.Shape == "" || s.label("dtype") == kind.DType && s.label("shape") == kind.Shape)
		}) {
			t.Errorf("holders.pb.gz has no sample for %s", kind.Path)
		}
	}
}
