package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

const unnamedCode = "[generated code]"

// wantGenerated checks the name of the generated code between two C functions.
func (r *result) wantGenerated(size int64, name string) {
	r.t.Helper()
	got, want := r.ofSize(size).functions(), []string{"allocate", name, "call"}
	if len(got) < len(want) || !slices.Equal(got[:len(want)], want) || !slices.Contains(got, "main") {
		r.t.Errorf("the stack of %d bytes is %q, want %q on the way from main", size, got, want)
	}
}

func TestPerfMap(t *testing.T) {
	eachCase(t, []string{"named", "leftover"}, func(t *testing.T, j *job, scenario string) {
		r := j.run(program("generated"), scenario).wantExact()
		r.wantGenerated(1000, "render frame")
		r.wantGenerated(2000, unnamedCode)
		if n := r.ofSize(1000).counts().AllocObjects; n != 2 {
			t.Errorf("the stack has %d allocations, want those through both copies of the code", n)
		}
	})
}

func TestPerfMapOfAForkedChild(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		r := j.run(program("generated"), "forked").wantExact()
		r.wantGenerated(1000, "parent's")
		r.wantGenerated(2000, "child's")
	})
}

func TestPerfMapOfReusedMemory(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		p := j.start(program("generated"), "reused")
		for i, stage := range []string{"first", "second"} {
			p.awaitOutput(stage)
			j.await("the profile to catch up", func() bool {
				return len(readProfile(t, j.path(j.out, "heap.pb.gz")).at("allocate")) > i
			})
			p.send("\n")
		}
		r := p.wait().wantStatus(0).wantExact()
		r.wantGenerated(1000, "first")
		r.wantGenerated(2000, unnamedCode)
		r.wantGenerated(3000, "second")
	})
}

func TestPerfMapThatIsAFIFO(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.run(program("generated"), "fifo").wantExact().wantGenerated(2000, unnamedCode)
	})
}

func TestPerfMapInContainer(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		unshare := []string{testenv.Tool(t, "unshare"), "--map-root-user", "--mount", "--pid", "--fork"}
		if output, err := j.command(append(unshare, "true")...).CombinedOutput(); err != nil {
			needSimulator(t)
			testenv.Lacks(t, "user namespaces: %s", output)
		}
		// The stage may be in /tmp, so it is carried over into the new one.
		script := `cd "$1"; mount -t tmpfs private /tmp; mkdir -p "$1"; mount --no-canonicalize --rbind . "$1"; "$2" named`
		r := j.run(append(unshare, "sh", "-ec", script, "sh", stage, program("generated"))...)
		// The shim reports that it could not follow mount and mkdir.
		r.wantCounts(anyPID)
		r.wantGenerated(1000, "render frame")
	})
}

func TestNode(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		script := j.write("app.js", `const allocate = require(process.argv[2]);
function render() { allocate(); }
function serve() { render(); }
console.log(process.pid);
serve();
`)
		// Without the last flag, interpreted functions share the interpreter's code.
		r := j.run(testenv.Tool(t, "node"), "--perf-basic-prof", "--interpreted-frames-native-stack", script, program("addon.node"))
		must(t, os.Remove("/tmp/perf-"+strings.TrimSpace(r.stdout)+".map"))
		var got []string
		for _, line := range r.wantExact().ofSize(1000).lines() {
			if line.Function.Filename == script {
				got = append(got, line.Function.Name)
			}
		}
		if want := []string{"render", "serve", "(anonymous)"}; !slices.Equal(got, want) {
			t.Errorf("the script's frames are %q, want %q, in %q", got, want, r.ofSize(1000).functions())
		}
	})
}
