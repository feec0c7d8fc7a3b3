//go:build frameworks

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/analysis/recording"
)

// What holder_moments.py holds from its start, and for each of the orders l, p and f.
const momentsWeights, momentsLeak, momentsSpike, momentsBatch = 60 * mib, 20 * mib, 400 * mib, 40 * mib

// holderMoments returns the words that start the workload. CuPy is used where any framework will do, since it starts faster.
func (j *job) holderMoments(framework string) []string {
	j.varies = true
	if framework == "cupy" {
		return append(j.withoutToolkit("cupy142"), workload(j.t, "holder_moments.py"), framework)
	}
	return append(j.inEnvironment("torch216", "python"), workload(j.t, "holder_moments.py"), framework)
}

var localVariable = regexp.MustCompile(`\{local (\w+) in \w+\}`)

// bytesByVariable reads a profile by holder. A local variable is given by its name alone.
func bytesByVariable(p *heapProfile) map[string]int64 {
	bytes := map[string]int64{}
	for _, s := range slices.Concat(p.where("state=used"), p.where("state=preexisting")) {
		parts := s.functions()
		slices.Reverse(parts)
		bytes[localVariable.ReplaceAllString(strings.Join(parts, ""), "$1")] += s.counts().InUseBytes
	}
	maps.DeleteFunc(bytes, func(_ string, n int64) bool { return n == 0 })
	return bytes
}

// recordedVariables reads a recording, which may be in progress.
func (j *job) recordedVariables(moment string) map[string]int64 {
	data, _ := j.command(vramprof(), "export", "--by", "holder", "--at", moment, "-o", "-", j.out).Output()
	p, err := profile.ParseData(data)
	if err != nil {
		return nil
	}
	return bytesByVariable(&heapProfile{p})
}

// The tensor is made just before the end, so only a walk at the end can have seen it.
func TestHoldersAtEveryKindOfEnd(t *testing.T) {
	orders := map[string]string{"normal": "", "SystemExit": "s\n", "exception": "e\n", "os._exit": "x\n"}
	eachCase(t, keys(orders), func(_ *testing.T, j *job, end string) {
		p := j.start(j.holderMoments("cupy")...)
		p.send("w\nl\n" + orders[end])
		p.closeStdin()
		p.wait().wantNoStderr(`vramprof: (note|warning|incomplete): .*`)
		j.wantEqual("the holders", j.recordedVariables("end"), map[string]int64{"weights": momentsWeights, "history[*]": momentsLeak})
	})
}

func TestTheLastOfAThousandFailuresHasHolders(t *testing.T) {
	// CuPy collects garbage at each failure, which is slow, so it gets only the last.
	orders := map[string]string{"torch": "c\nl\nf\n", "cupy": "l\nf\n"}
	eachCase(t, keys(orders), func(_ *testing.T, j *job, framework string) {
		p := j.start(j.holderMoments(framework)...)
		p.send(orders[framework])
		p.wait().wantStatus(1).wantNoStderr(`vramprof: (note|warning|incomplete): .*`)
		// If the failure itself was not walked, the local variable is found at exit, through the exception.
		found := map[string]int64{}
		for path, bytes := range j.recordedVariables("oom") {
			found[regexp.MustCompile(`^sys\..*batch$`).ReplaceAllString(path, "batch")] += bytes
		}
		j.wantEqual("the holders", found, map[string]int64{"weights": momentsWeights, "history[*]": momentsLeak, "batch": momentsBatch})
	})
}

// This backend has no blocks of its own, and only CUDA's failure shows that memory has run out.
func TestHoldersAtAFailureOfCUDAsPool(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.setenv("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync")
		p := j.start(j.holderMoments("torch")...)
		p.send("f\n")
		p.wait().wantStatus(1)
		j.wantEqual("the holders", j.recordedVariables("oom"), map[string]int64{"weights": momentsWeights, "batch": momentsBatch})
	})
}

func TestAKilledRunHasHolders(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		s := j.start(j.holderMoments("cupy")...).asService()
		s.order("p")
		j.await("holders near the peak", func() bool { return j.recordedVariables("peak")["spike"] == momentsSpike })
		s.order("-lll")
		want := map[string]int64{"weights": momentsWeights, "history[*]": 3 * momentsLeak}
		j.await("holders of the growth", func() bool { return maps.Equal(j.recordedVariables("end"), want) })
		must(t, syscall.Kill(s.ownPID, syscall.SIGKILL))
		s.wait().wantStatus(128 + int(syscall.SIGKILL))
		j.wantEqual("the holders at the end", j.recordedVariables("end"), want)
		j.wantEqual("the holders at the peak", j.recordedVariables("peak"), map[string]int64{"weights": momentsWeights, "spike": momentsSpike})
	})
}

func TestHoldersAfterAnAttach(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		s := j.startService(j.holderMoments("torch")...)
		s.order("ll")
		web := j.attach(s.pid, "--listen", "0").asServer()
		s.order("l")
		live := web.profile("holders")
		found := bytesByVariable(live)
		j.wantEqual("the tensors", [2]int64{found["weights"], found["history[*]"]}, [2]int64{momentsWeights, 3 * momentsLeak})
		j.wantEqual("the total", inUse(live.samples()), inUse(web.profile("heap").samples()))
		wantMatches(t, "the holders", web.get("/holders.json"), fmt.Sprintf(`"preexisting_bytes": ?%d\b`, 2*momentsLeak))
		s.order("l")
		web.detach()
		found = j.recordedVariables("end")
		j.wantEqual("the tensors at the detach", found["weights"]+found["history[*]"], s.figure)
	})
}

func TestNoHoldersRecordsNoNames(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.flags = []string{"--no-holders", "--listen", "0"}
		p := j.start(j.holderMoments("cupy")...)
		web := p.asServer()
		p.asService().order("l")
		if status, body := web.ask("/debug/pprof/holders"); status == http.StatusOK || !strings.Contains(body, "--no-holders") {
			t.Errorf("the server answers with %d: %q", status, body)
		}
		p.send("f\n")
		p.wait().wantNoStderr(`vramprof: note: .*`)
		r, err := recording.Open(j.path(j.out))
		must(t, err)
		j.wantEqual("the number of censuses", len(r.Censuses), 0)
	})
}

func TestAgentReadsHeapsOnlyIfAsked(t *testing.T) {
	onAgent(t, func(t *testing.T, j *job, _ string) {
		command := j.holderMoments("cupy")
		// The agents must see only this process.
		command = append(command, j.dir)
		scope := []string{"--tensors", "--match", regexp.QuoteMeta("holder_moments.py cupy " + j.dir)}
		without, with := j.startAgent(scope...), j.startAgent(append(scope, "--holders")...)
		j.startService(command...).order("l")
		if status, body := without.ask("/debug/pprof/holders"); status == http.StatusOK || !strings.Contains(body, "--holders") {
			t.Errorf("the agent answers with %d: %q", status, body)
		}
		j.wantEqual("the leak", bytesByVariable(with.profile("holders"))["history[*]"], momentsLeak)
	})
}

func TestAHeapThatMayNotBeRead(t *testing.T) {
	onSource(t, shimSource, func(_ *testing.T, j *job) {
		p := j.start(j.holderMoments("cupy")...)
		p.send("r\nl\nf\n")
		r := p.wait().wantStatus(1)
		remarks := regexp.MustCompile(`vramprof: (note|warning|incomplete): .*holders are missing.*`).FindAllString(r.stderr, -1)
		j.wantEqual("the number of notes", len(remarks), 1)
		r.wantStderr(`holders are missing: .*(may not|permi)`)
		j.wantEqual("the leak", j.recordedVariables("end")["history[*]"], int64(0))
		r.wantHeld(momentsWeights+momentsLeak+momentsBatch, "state=used")
	})
}
