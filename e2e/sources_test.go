package e2e

import (
	"hash/crc32"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/features"
	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// source is a value of --source.
type source struct {
	name string
	// privileged is false for a source that is tested as a user with no capabilities.
	privileged bool
	// variables are the prefixes of what the source adds to the environment.
	variables []string
}

var (
	ebpfSource = source{name: "ebpf", privileged: true}
	shimSource = source{name: "shim", variables: []string{"LD_AUDIT=", "VRAMPROF_SHIM=", "GLIBC_TUNABLES="}}
)

// sources is the table that every case runs on.
var sources = []source{ebpfSource, shimSource}

// onEachSource runs a case on every source, in parallel with other cases, and
// then checks that the sources' profiles are equal stack for stack. With -short,
// the case's name chooses one source.
func onEachSource(t *testing.T, body func(t *testing.T, j *job)) {
	t.Helper()
	t.Parallel()
	var done []*job
	chosen := sources
	if testing.Short() {
		chosen = []source{sources[crc32.ChecksumIEEE([]byte(t.Name()))%uint32(len(sources))]}
	}
	for _, s := range chosen {
		t.Run(s.name, func(t *testing.T) {
			j := newJob(t, s)
			body(t, j)
			if !j.varies && !t.Failed() {
				done = append(done, j)
			}
		})
	}
	for i := 1; i < len(done); i++ {
		if diff := cmp.Diff(done[0].profiles(), done[i].profiles()); diff != "" {
			t.Errorf("the sources disagree (-%s +%s):\n%s", done[0].source.name, done[i].source.name, diff)
		}
	}
}

// eachCase runs a case for each name, on each source.
func eachCase(t *testing.T, names []string, body func(t *testing.T, j *job, name string)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			onEachSource(t, func(t *testing.T, j *job) { body(t, j, name) })
		})
	}
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// onSource runs a case that is about one source alone.
func onSource(t *testing.T, s source, body func(t *testing.T, j *job)) {
	t.Helper()
	t.Parallel()
	body(t, newJob(t, s))
}

// profiles returns what two sources must agree on, for each of the job's runs.
func (j *job) profiles() (all []map[string]counts) {
	for _, r := range j.results {
		all = append(all, r.heap.byStack(), r.pinned.byStack())
	}
	return all
}

// mayTrace asks the kernel and not vramprof, so that a broken source fails its
// tests instead of skipping them.
var mayTrace = sync.OnceValue(func() error { return features.HaveProgramType(ebpf.Kprobe) })

func needEBPF(t testing.TB) {
	t.Helper()
	if err := mayTrace(); err != nil {
		testenv.Lacks(t, "root, or CAP_BPF and CAP_PERFMON, for eBPF: %v", err)
	}
	if bundle != "" && ebpfRefusal() != "" {
		t.Skip("vramprof cannot use eBPF here:", ebpfRefusal())
	}
}

func needRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		testenv.Lacks(t, "root")
	}
}
