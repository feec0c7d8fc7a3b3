package e2e

import "testing"

const mib int64 = 1 << 20

func TestEachDeviceHasItsOwnPeak(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		r := j.run(program("answers"), "peaks").wantExact()
		got := map[string]int64{}
		for _, s := range r.profile("peak").where("state=used") {
			if bytes := s.counts().InUseBytes; bytes > 0 {
				got[s.label("device")+" "+s.functions()[1]] += bytes
			}
		}
		first, second := deviceOf(0), deviceOf(1)
		j.wantEqual("the peak", got, map[string]int64{first + " weights": 30*mib + 1, first + " spike": 500*mib + 3, second + " spike": 70 * mib})
		j.wantEqual("whether oom.pb.gz exists", r.profile("oom") != nil, false)
		r.wantFindings()
	})
}

func TestOutOfMemory(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.varies = bundle != ""
		r := j.run(program("answers"), "shortage").wantExact()
		size, oom := r.printed("size"), r.wantFindings("oom")["oom"]
		j.wantEqual("the request", []any{oom.Bytes, oom.leaf(), oom.Evidence.Cause}, []any{size, "ask_for", "capacity"})
		j.wantEqual("what was live", inUse(r.profile("oom").where("state=used")), size)
		j.wantEqual("what is left", inUse(r.heap.where("state=used")), int64(0))
	})
}

func TestRetryMakesAFailureGood(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.varies = bundle != ""
		r := j.run(program("answers"), "shortage", "retry").wantExact()
		r.wantFindings()
		j.wantEqual("whether oom.pb.gz exists", r.profile("oom") != nil, false)
	})
}

func TestAnotherProcessIsTheCause(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		hog := j.spawn(j.command(program("answers"), "hog"))
		hog.awaitOutput("holding")
		oom := j.run(program("answers"), "crowded").wantFindings("oom")["oom"]
		j.wantEqual("the cause", oom.Evidence.Cause, "other_process")
		j.wantEqual("other processes", oom.Evidence.Split.OtherProcesses, new(j.printed(hog.stdout(), "footprint")))
	})
}

func TestTotalIsNVMLs(t *testing.T) {
	eachCase(t, []string{"kept", "trimmed"}, func(t *testing.T, j *job, name string) {
		needSimulator(t)
		command := []string{program("answers"), "pool"}
		if name == "trimmed" {
			command = append(command, name)
		}
		r := j.run(command...).wantExact()
		j.wantEqual("the total without managed memory", inUse(r.heap.samples())-inUse(r.heap.where("kind=managed")), r.printed("footprint"))
		j.wantEqual("what the pool keeps", inUse(r.heap.at("[kept by CUDA pool, estimated]")), r.printed("kept"))
		// The simulator's context takes 256 MiB, and the rest is its rounding.
		j.wantEqual("the remainder", inUse(r.heap.at("[context and driver]")), 258*mib-5)
		device := r.document().Devices[0]
		j.wantEqual("the device", []any{device.Name, device.End.Capacity}, []any{"Simulated GPU", new(8192 * mib)})
	})
}

func TestAllElseWorksWithoutNVML(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		j.setenv("CUDASIM_NVML_ERROR", "1")
		r := j.run(program("answers"), "everything")
		r.wantComplete()
		j.wantEqual("the bytes in use", inUse(r.heap.samples())+inUse(r.pinned.samples()), j.expected().total().InUseBytes)
		split := r.wantFindings("leak", "oom")["oom"].Evidence.Split
		if split.Context != nil || split.Free != nil || split.OtherProcesses != nil || split.Reserved != nil {
			t.Errorf("what cannot be known is given: %+v", split)
		}
	})
}

func TestObjects(t *testing.T) {
	const steps int64 = 12
	eachCase(t, []string{"graph", "module", "context", "nothing"}, func(_ *testing.T, j *job, kept string) {
		r := j.run(program("answers"), "objects", kept).wantExact()
		for _, object := range []string{"graph", "module", "context"} {
			want := counts{AllocObjects: steps}
			if object == kept {
				want.InUseObjects = steps
			}
			j.wantEqual(object+"s", total(r.profile("objects").at("make_"+object)), want)
		}
		if kept == "nothing" {
			r.wantFindings()
			return
		}
		leak := r.wantFindings("object_leak")["object_leak"]
		j.wantEqual("the leak", []string{leak.Evidence.Object, leak.leaf()}, []string{kept, "make_" + kept})
	})
}

func TestImportsAreObjects(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		r := j.run(program("driver"), "ipc")
		// One handle is opened twice, and one block comes from a pool.
		j.wantEqual("the mappings", total(r.profile("objects").where("object=ipc")), counts{AllocObjects: 2})
	})
}

func TestInvalidFreeIsAFinding(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		f := j.run(program("edges"), "invalid_free").wantFindings("invalid_free")["invalid_free"]
		j.wantEqual("its function", f.leaf(), "invalid_free")
	})
}
