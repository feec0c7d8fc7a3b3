package e2e

import (
	"os"
	"testing"
)

// These cases are releases of a framework that vramprof does not know.

func TestBuildWithoutUsableHook(t *testing.T) {
	reasons := map[string]string{"hookless": "stripped", "changed": "new signatures", "inlined": "reported no block"}
	eachCase(t, keys(reasons), func(t *testing.T, j *job, build string) {
		needSimulator(t)
		r := runStandIn(j, build, "cached")
		r.wantComplete()
		r.wantOnlyCUDALayer("PyTorch", reasons[build])
		r.wantCounts()
	})
}

// No frame's name shows that this build takes arenas.
func TestSilentHookInStrippedBuild(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		j.setenv("STANDIN_FAULT", "silent")
		r := runStandIn(j, "stripped", "cached")
		r.wantOnlyCUDALayer("PyTorch", "reported no block")
		r.wantCounts()
	})
}

var hookFaults = map[string]string{
	"no_frees":      "more in use than it had reserved|overlap",
	"shifted_frees": "a free that named no block",
	"padded_sizes":  "overlap",
	"sizes_in_bits": "more in use than it had reserved",
}

func TestHookThatReportsWrongly(t *testing.T) {
	eachCase(t, keys(hookFaults), func(t *testing.T, j *job, fault string) {
		needSimulator(t)
		j.setenv("STANDIN_FAULT", fault)
		r := runStandIn(j, "current", "cached")
		r.wantIncomplete("no hook that works")
		r.wantOnlyCUDALayer("PyTorch", "("+hookFaults[fault]+")")
		r.wantCounts()
		d := r.document().Devices[0]
		j.wantEqual("the peak", d.Peak.Used, d.End.Used)
		j.wantEqual("PyTorch's peak", d.AllocatorPeaks["pytorch"], int64(0))
	})
}

// Without the blocks, a full pool and a fragmented one look alike.
func TestFailureInPoolThatIsNotFollowed(t *testing.T) {
	causes := map[string]string{"current": "fragmentation", "stripped": "fragmentation", "hookless": "", "inlined": ""}
	eachCase(t, keys(causes), func(t *testing.T, j *job, build string) {
		needSimulator(t)
		j.setenv("CUDASIM_CAPACITY", "512M")
		j.wantEqual("the cause", runStandIn(j, build, "fragmented").failure().Evidence.Cause, causes[build])
	})
}

func TestMissingOutOfMemoryHookIsNoted(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		r := runStandIn(j, "no_oom", "cached")
		r.wantStderr("note: this build of PyTorch has no out-of-memory hook")
		r.wantStandInsCounters()
	})
}

// These pools are known by the names of their files.
func TestPoolsWithoutHooksAreNoted(t *testing.T) {
	names := map[string]string{"libonnxruntime_providers_cuda.so": "ONNX Runtime", "librmm.so": "RMM"}
	eachCase(t, keys(names), func(t *testing.T, j *job, file string) {
		needSimulator(t)
		must(t, os.Symlink(j.copy(program("standin/hookless/libc10_cuda.so"), file), j.path("libc10_cuda.so")))
		j.setenv("LD_LIBRARY_PATH", j.dir+":"+program("standin/hookless")+":"+j.getenv("LD_LIBRARY_PATH"))
		r := j.run(program("standin/tensors"), "cached")
		r.wantStderr("note: " + names[file] + " can keep a pool of its own")
		r.wantCounts()
	})
}

// installStandIn makes one build of the stand-in Python's package torch.
func (j *job) installStandIn(build string) {
	j.t.Helper()
	j.write("site/torch/__init__.py", contents(workload(j.t, "standin/torch.py")))
	for _, name := range []string{"libc10.so", "libc10_cuda.so"} {
		j.copy(program("standin/"+build+"/"+name), "site/torch/"+name)
	}
	j.setenv("PYTHONPATH", j.path("site"))
	j.setenv("LD_LIBRARY_PATH", j.path("site/torch")+":"+j.getenv("LD_LIBRARY_PATH"))
}

func TestDoctorReadsBuilds(t *testing.T) {
	t.Parallel()
	for build, want := range map[string]string{
		"current": `ok +PyTorch +arrays are tracked, with hooks in libc10.so\n`,
		"changed": `note +PyTorch .*new signatures`,
		"inlined": `note +PyTorch .*does not call the function`,
		"no_oom":  `note +PyTorch .*no out-of-memory hook`,
	} {
		t.Run(build, func(t *testing.T) {
			j := newJob(t, shimSource)
			j.installStandIn(build)
			report, _ := j.invoke(0, "doctor", "--python", "python3")
			wantMatches(t, "the report", report, want)
		})
	}
}

func TestDoctorsTrial(t *testing.T) {
	t.Parallel()
	for fault, want := range map[string]string{
		"none":          `ok +PyTorch +in a trial, .* both counted [\d,]+ bytes`,
		"silent":        `no +PyTorch +in a trial, vramprof counted 0 bytes(?s:.*)reported no block`,
		"no_frees":      `no +PyTorch +in a trial`,
		"shifted_frees": `no +PyTorch +in a trial(?s:.*)a free that named no block`,
		"padded_sizes":  `no +PyTorch +in a trial(?s:.*)overlap`,
		"sizes_in_bits": `no +PyTorch +in a trial(?s:.*)more in use than it had reserved`,
		"import":        `no +PyTorch +the trial did not run: ImportError: no driver`,
	} {
		t.Run(fault, func(t *testing.T) {
			j := newJob(t, shimSource)
			j.installStandIn("current")
			j.setenv("STANDIN_FAULT", fault)
			status := 1
			switch fault {
			case "none":
				status = 0
			case "import":
				j.write("site/torch/__init__.py", "raise ImportError('no driver\\nSee the manual.')")
			}
			report, _ := j.invoke(status, "doctor", "--trial")
			wantMatches(t, "the report", report, want)
		})
	}
}
