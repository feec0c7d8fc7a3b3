package e2e

import (
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// The card of these cases, and what the simulator's context takes on it.
const (
	cardCapacity = 8192 * mib
	cardReserve  = 500 * mib
	cardContext  = 256 * mib
)

// The simulator's GPU under MIG, and the instance that a process gets by default.
const (
	partitionedGPU = "GPU-99999999-9999-9999-9999-999999999999"
	firstInstance  = "MIG-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaa00"
)

// useCard gives the simulated card a reserve like that of an H100.
func (j *job) useCard() {
	j.t.Helper()
	needSimulator(j.t)
	j.varies = true
	j.setenv("CUDASIM_RESERVED", "500M")
}

// startNeighbour starts an untraced process that takes three quarters of a card, and returns what it holds.
func (j *job) startNeighbour() int64 {
	j.t.Helper()
	hog := j.spawn(j.command(program("answers"), "hog"))
	hog.awaitOutput("holding")
	return j.printed(hog.stdout(), "footprint")
}

// wantCard checks the split at a failure against the driver's figures.
func (r *result) wantCard(cause string, others int64) {
	r.t.Helper()
	oom := r.wantFindings("oom")["oom"]
	got := oom.Evidence.Split
	r.job.wantEqual("the cause", oom.Evidence.Cause, cause)
	r.job.wantEqual("whether the split is approximate", oom.Evidence.Approximate, false)
	r.job.wantEqual("the split", got, split{
		Used: got.Used, Categories: got.Categories, Context: new(r.printed("footprint") - got.Used),
		OtherProcesses: &others, Reserved: new(cardReserve), Free: new(r.printed("free")), Capacity: new(cardCapacity),
	})
}

// Without the reserve, the request would seem to fit.
func TestDriversReserve(t *testing.T) {
	eachCase(t, []string{"stated", "old_driver"}, func(_ *testing.T, j *job, driver string) {
		j.useCard()
		if driver == "old_driver" {
			j.setenv("CUDASIM_NVML_V1", "1")
		}
		r := j.run(program("card"), "fail", "7300", "200")
		r.wantCard("capacity", 0)
		r.wantStderr(`500\s+MiB\s+reserved\s+by\s+the\s+driver,\s+136\s+MiB\s+free`)
		j.wantEqual("the free memory at the peak", r.document().Devices[0].Peak.Free, new(r.printed("free")))
	})
}

func TestReserveInLiveOutputs(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.useCard()
		others := j.startNeighbour()
		j.flags = []string{"--listen", "0"}
		p := j.start(program("service"))
		server, app := p.asServer(), p.asService()
		free := cardCapacity - cardReserve - others - app.figure
		j.await("the free memory", func() bool { return server.metric("vramprof_device_free_bytes", `device="0"`) == free })
		j.wantEqual("the reserve", server.metric("vramprof_device_reserved_bytes", `device="0"`), cardReserve)
		j.wantEqual("other processes", server.metric("vramprof_device_other_processes_bytes", `device="0"`), others)
		p.wait().wantStatus(0)
		table, _ := j.invoke(0, "top", j.out)
		wantMatches(t, "top", table, `500 MiB reserved by the driver`)
	})
}

// The memory is taken only for that moment, so no reading before or after it would do.
func TestNVMLIsReadAtAFailure(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.useCard()
		j.run(program("card"), "fail", "6000", "1000", "900").wantCard("capacity", 0)
	})
}

func TestNeighbourThatNVMLDoesNotList(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.useCard()
		needRoot(t)
		j.keepUser()
		others := j.startNeighbour()
		// As in a container, vramprof and its command have a PID namespace of their own.
		j.wrapper = append([]string{testenv.Tool(t, "unshare"), "--pid", "--fork", "--mount-proc"}, j.wrapper...)
		j.run(program("card"), "fail", "100", "3000").wantCard("other_process", others)
	})
}

// NVML lists no process under gVisor, has no sizes under WSL, and gives the host's PIDs with an old driver.
func TestOwnPIDThatNVMLLacks(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"CUDASIM_NVML_HIDE_PROCESSES", "CUDASIM_NVML_HIDE_USAGE", "CUDASIM_NVML_HOST_PIDS"} {
		t.Run(setting, func(t *testing.T) {
			eachCase(t, []string{"alone", "crowded"}, func(_ *testing.T, j *job, name string) {
				j.useCard()
				j.setenv(setting, "1")
				var r *result
				if name == "alone" {
					r = j.run(program("card"), "fail", "7300", "200")
					r.wantCard("capacity", 0)
				} else {
					others := j.startNeighbour()
					r = j.run(program("card"), "fail", "100", "3000")
					r.wantCard("other_process", others)
				}
				j.wantEqual("whether the context is called an estimate",
					strings.Contains(r.comments(), "its context is estimated"), setting != "CUDASIM_NVML_HOST_PIDS")
			})
		})
	}
}

// Memory that is taken after an unlisted process has made its context may be anybody's.
func TestMemoryOfUnknownOwner(t *testing.T) {
	for name, c := range map[string]struct{ used, unseen, cause string }{
		"little": {"7000", "300", "capacity"},
		"much":   {"3300", "4000", ""},
	} {
		t.Run(name, func(t *testing.T) {
			onEachSource(t, func(t *testing.T, j *job) {
				j.useCard()
				j.setenv("CUDASIM_NVML_HIDE_PROCESSES", "1")
				r := j.run(program("card"), "fail", c.used, "200", c.unseen)
				oom := r.wantFindings("oom")["oom"]
				j.wantEqual("the cause and the free memory", []any{oom.Evidence.Cause, oom.Evidence.Split.Free}, []any{c.cause, new(r.printed("free"))})
				wantMatches(t, "the message", oom.Message, "NVML does not list this process")
				wantMatches(t, "the summary", strings.Join(strings.Fields(r.stderr), " "), `context and driver, [\d.]+ .iB of unknown owner`)
			})
		})
	}
}

func TestMIGInstance(t *testing.T) {
	eachCase(t, []string{"named", "default"}, func(_ *testing.T, j *job, name string) {
		j.useCard()
		j.setenv("CUDASIM_MIG", "1")
		own, other := firstInstance, "MIG-bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbb01"
		if name == "named" {
			own, other = other, own
		}
		j.setenv("CUDA_VISIBLE_DEVICES", other)
		j.startNeighbour()
		if j.unsetenv("CUDA_VISIBLE_DEVICES"); name == "named" {
			j.setenv("CUDA_VISIBLE_DEVICES", own)
		}
		r := j.run(program("card"), "fail", "7300", "200")
		r.wantCard("capacity", 0)
		j.wantEqual("the bytes on the instance", inUse(r.profile("oom").where("mig_uuid="+own)), r.printed("footprint"))
		j.wantEqual("the bytes on its GPU", inUse(r.profile("oom").where("gpu_uuid="+partitionedGPU)), r.printed("footprint"))
	})
}

func TestMIGInstanceThatDoesNotListTheProcess(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.useCard()
		j.setenv("CUDASIM_MIG", "1")
		j.setenv("CUDASIM_NVML_HIDE_PROCESSES", "1")
		r := j.run(program("card"), "fail", "7300", "200")
		r.wantCard("capacity", 0)
		j.wantEqual("the bytes on the instance", inUse(r.profile("oom").where("mig_uuid="+firstInstance)), r.printed("footprint"))
	})
}

func TestMIGLabels(t *testing.T) {
	eachCase(t, []string{"whole", "instance"}, func(t *testing.T, j *job, name string) {
		j.useCard()
		labels, keys := `gpu_uuid="`+simulatedUUID(0)+`"`, `"gpu_uuid": ?"`+simulatedUUID(0)+`",\s*"name"`
		if name == "instance" {
			j.setenv("CUDASIM_MIG", "1")
			labels = `gpu_uuid="` + partitionedGPU + `",mig_uuid="` + firstInstance + `"`
			keys = `"gpu_uuid": ?"` + partitionedGPU + `",\s*"mig_uuid": ?"` + firstInstance + `"`
		}
		j.flags = []string{"--listen", "0"}
		p := j.start(program("service"))
		server, _ := p.asServer(), p.asService()
		j.await("the capacity", func() bool {
			return server.metric("vramprof_device_capacity_bytes", `{device="0",`+labels+`}`) == cardCapacity
		})
		p.wait().wantStatus(0)
		recorded, _ := j.invoke(0, "report", "--format", "json", j.out)
		wantMatches(t, "the recording's report", recorded, keys)
	})
}

func TestExpectedRefusal(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.run(program("card"), "refused", "4").wantNoStderr("Failed allocations")
		j.out = "other-size"
		j.run(program("card"), "refused", "2").wantStderr(`Failed allocations:\n  cuMemCreate request for 4\.0 MiB`)
	})
}
