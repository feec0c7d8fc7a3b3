//go:build frameworks

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// These are the walk-throughs of docs/questions.md.

func example(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(repository, "examples", name))
	must(t, err)
	return path
}

// runExample profiles a Python example, which must end with a status.
func (j *job) runExample(status int, environment, name string, args ...string) *result {
	j.t.Helper()
	j.varies = true
	return j.start(slices.Concat(j.inEnvironment(environment, "python"), []string{example(j.t, name)}, args)...).wait().wantStatus(status)
}

func (j *job) runJuliaExample(name string, args ...string) *result {
	j.t.Helper()
	needSimulator(j.t)
	j.keepUser()
	j.varies = true
	julia := filepath.Join(testenv.CondaEnv(j.t, "julia112"), "bin", "julia")
	return j.run(append([]string{julia, example(j.t, name)}, args...)...)
}

// wantLine checks that the innermost of an example's lines in a finding has some text.
func (j *job) wantLine(f finding, name, text string) {
	j.t.Helper()
	for _, frame := range f.Stack {
		if frame.File == example(j.t, name) {
			if line := strings.Split(contents(frame.File), "\n")[frame.Line-1]; !strings.Contains(line, text) {
				j.t.Errorf("the %s is at %q, want %q", f.Kind, line, text)
			}
			return
		}
	}
	j.t.Errorf("the %s has no line of %s: %+v", f.Kind, name, f.Stack)
}

func TestSmallModelFullCard(t *testing.T) {
	const name = "small_model_full_card.py"
	onEachSource(t, func(_ *testing.T, j *job) {
		j.setenv("CUDASIM_CAPACITY", "16G")
		r := j.runExample(1, "torch216", name)
		oom := r.wantFindings("oom")["oom"]
		j.wantLine(oom, name, "torch.relu(points)")
		const points = 4 * 1_036_000 * 480 * 4
		if oom.Bytes < points || oom.Bytes > points+2*mib || oom.Evidence.Cause != "capacity" {
			j.t.Errorf("the failure is %+v, want %d bytes for want of capacity", oom, points)
		}
		s := oom.Evidence.Split
		j.wantEqual("the parts", s.Used+s.Cached+*s.Context+*s.OtherProcesses+*s.Reserved+*s.Free, 16384*mib)
		failed := r.profile("oom")
		j.wantEqual("the tensors", inUse(failed.where("allocator=pytorch", "state=used")), r.printed("allocated"))
		j.wantEqual("the arenas", inUse(failed.where("allocator=pytorch")), r.printed("reserved"))
		j.wantEqual("the peak", r.document().Devices[0].AllocatorPeaks["pytorch"], r.printed("peak"))
		r.wantStderr("vramprof fit")
	})
}

func TestSmallModelsLargestBatch(t *testing.T) {
	const name = "small_model_full_card.py"
	// eBPF does not see the shapes of tensors, so it knows only their padded sizes.
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		j.setenv("CUDASIM_CAPACITY", "16G")
		for _, j.out = range []string{"1", "2"} {
			j.runExample(0, "torch216", name, "--batch", j.out)
		}
		text, _ := j.invoke(0, "fit", "1=1", "2=2")
		wantMatches(t, "the prediction", text, `the largest batch is 2\.`, `a batch of 3 would fit`)
		j.out = "3"
		j.runExample(1, "torch216", name, "--batch", "3").wantStderr("the cache is fragmented")
	})
}

func TestWhatSoaksItUp(t *testing.T) {
	const name = "what_soaks_it_up.py"
	onEachSource(t, func(t *testing.T, j *job) {
		// Each run is slow, so the sources take one size each.
		if j.source.privileged {
			if oom := j.runExample(1, "tensorflow222", name, "--size", "768").wantFindings("oom")["oom"]; oom.Op == "" {
				t.Errorf("the failure names no op: %+v", oom)
			}
			return
		}
		r := j.runExample(0, "tensorflow222", name)
		r.wantFindings()
		device := r.document().Devices[0]
		j.wantEqual("the peak", device.AllocatorPeaks["bfc"], r.printed("peak"))
		j.wantEqual("the peak's blocks", inUse(r.profile("peak").where("allocator=bfc", "state=used")), r.printed("peak"))
		by := device.Peak.Categories
		if device.DriverPeak < device.Peak.Used*3/2 || by["activations"]+by["temporaries"] < 10*(by["parameters"]+by["optimizer"]) {
			t.Errorf("the arenas are %d bytes, and the peak is %+v", device.DriverPeak, device.Peak)
		}
		r.wantInReport(`sequential/neck/MatMul`)
	})
}

func TestTrainingAgainstServing(t *testing.T) {
	// Smaller tables than the example's own save the time that MXNet takes to copy them on the host.
	const name, rows, table = "training_against_serving.py", "65536", 65536 * 128 * 4
	onEachSource(t, func(t *testing.T, j *job) {
		// Each source compares another run with training.
		other, tables := "serve", map[string]int64{"parameters": 2}
		if j.source.privileged {
			other, tables["gradients"] = "bind", 2
		}
		for mode, want := range map[string]map[string]int64{other: tables, "train": {"parameters": 2, "gradients": 2, "optimizer": 4}} {
			j.out = mode
			r := j.runExample(0, "mxnet19", name, mode, "--rows", rows)
			r.wantComplete()
			r.wantStderr(`holders are missing: .*MXNet`)
			r.wantNoStderr(`leak in|CUDA refused|Python frames`)
			got, rest := map[string]int64{}, int64(0)
			for _, s := range r.profile("peak").where("allocator=mxnet", "state=used") {
				if slices.Equal(s.NumLabel["bytes"], []int64{table}) {
					got[s.label("category")] += s.counts().InUseObjects
				} else {
					rest += s.counts().InUseBytes
				}
			}
			j.wantEqual("the tables of "+mode, got, want)
			if rest > 5*mib {
				t.Errorf("%s has %d bytes beside its tables", mode, rest)
			}
		}
		text, _ := j.invoke(0, "diff", other, "train")
		wantMatches(t, "the difference", text, `of the change is [46] more blocks of 32 MiB each`,
			`By category:\n +\+128 MiB  optimizer`, `By stack:\n +\+128 MiB: .*\n.*serving\.py:31`)
		if matches(text, "parameter") {
			t.Errorf("the weights are in the difference:\n%s", text)
		}
	})
}

func TestGrowthEachEpoch(t *testing.T) {
	const name = "growth_each_epoch.jl"
	onEachSource(t, func(_ *testing.T, j *job) {
		r := j.runJuliaExample(name)
		j.wantLine(r.wantFindings("freed_late")["freed_late"], name, "weights * batch")
		r.wantStderr("GC.gc")
		j.wantEqual("the peak", r.document().Devices[0].Peak.Used, r.printed("peak"))
		j.wantEqual("what the pool has", inUse(r.heap.where("kind=async")), r.printed("reserved"))
	})
}

func TestHostMemoryGrows(t *testing.T) {
	const name = "host_memory_grows.jl"
	eachCase(t, []string{"pageable", "pinned"}, func(_ *testing.T, j *job, kind string) {
		r := j.runJuliaExample(name, kind)
		if kind == "pageable" {
			j.wantEqual("whether pinned memory is blamed", r.wantFindings("host_growth")["host_growth"].Evidence.Pinned, false)
			r.wantStderr("--host")
			return
		}
		found := r.wantFindings("host_growth", "leak")
		j.wantLine(found["host_growth"], name, "pin(batch)")
		j.wantEqual("the pinned bytes", found["leak"].Bytes, r.printed("batches"))
	})
}

func TestHostMemoryGrowsAtALine(t *testing.T) {
	const name = "host_memory_grows.jl"
	onSource(t, shimSource, func(t *testing.T, j *job) {
		j.flags = []string{"--host"}
		r := j.runJuliaExample(name)
		j.wantLine(r.wantFindings("host_growth")["host_growth"], name, "ones(Float32")
		wantAbout(t, "the batches", r.profile("host").under("load_batch"), r.printed("batches"), 0.25)
	})
}

func TestStoredLoss(t *testing.T) {
	const name = "stored_loss.py"
	eachCase(t, []string{"leaky", "fixed"}, func(_ *testing.T, j *job, variant string) {
		var r *result
		if variant == "fixed" {
			r = j.runExample(0, "torch216", name, "--fixed")
			r.wantFindings()
		} else {
			r = j.runExample(0, "torch25", name)
			j.wantLine(r.wantFindings("leak")["leak"], name, "model(validation)")
		}
		j.wantEqual("the peak", r.document().Devices[0].AllocatorPeaks["pytorch"], r.printed("peak"))
		j.wantEqual("the peak's tensors", inUse(r.profile("peak").where("allocator=pytorch", "state=used")), r.printed("peak"))
	})
}

func TestFragmentation(t *testing.T) {
	const name = "fragmentation.py"
	onEachSource(t, func(_ *testing.T, j *job) {
		r := j.runExample(1, "torch216", name)
		found := r.wantFindings("oom", "fragmentation")
		j.wantEqual("the cause", found["oom"].Evidence.Cause, "fragmentation")
		j.wantLine(found["oom"], name, "merged = ")
		j.wantLine(found["fragmentation"], name, "results.append")
		j.wantEqual("what is stranded", found["fragmentation"].Bytes, r.printed("reserved")-r.printed("allocated"))
	})
}
