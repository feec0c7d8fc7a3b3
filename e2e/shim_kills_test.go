package e2e

import (
	"syscall"
	"testing"
)

// shimQuestions are the reasons for which a thread waits for vramprof. See kills.c.
var shimQuestions = []string{"connects", "execs", "loads", "unwinds"}

// startAsking returns with vramprof stopped and the program's children about to ask.
func startAsking(j *job, scenario, question string) *process {
	j.t.Helper()
	needSimulator(j.t)
	j.isolateGPUs()
	p := j.start(shimCase("kills"), scenario, question)
	p.awaitOutput("ready")
	freeze(p)
	p.send("\n")
	return p
}

func TestShimOutlivesVramprofKilledDuringARequest(t *testing.T) {
	eachShimCase(t, shimQuestions, func(t *testing.T, j *job, question string) {
		p := startAsking(j, "awaits_askers", question)
		t.Cleanup(func() {
			if t.Failed() {
				_ = syscall.Kill(-p.pid, syscall.SIGKILL)
			}
		})
		p.awaitOutput("asking")
		p.signal(syscall.SIGKILL)
		p.exit()
		j.await("the program to finish", func() bool { return matches(p.stdout(), "finished") })
	})
}

func TestShimServesOthersAfterWaitingProcessesAreKilled(t *testing.T) {
	eachShimCase(t, shimQuestions, func(t *testing.T, j *job, question string) {
		p := startAsking(j, "kills_askers", question)
		p.awaitOutput("killed")
		p.signal(syscall.SIGCONT)
		r := p.wait().wantStatus(0).wantExact()
		wantCalls(t, r.heap.only(t, "take_linear"), "take_linear", "survive", "kills_askers")
	})
}

func TestKilledWritersLeaveTheOthersExact(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		j.varies, j.flags = true, []string{"--lossless"}
		// The shim must see more deaths than it has mailboxes. Attaching probes to as many is slow.
		victims := map[string]string{"shim": "140", "ebpf": "12"}[j.source.name]
		r := j.run(shimCase("kills"), "kills_writers", victims)
		r.wantComplete()
		got, survivors := r.ledger(), j.expected()
		for a, want := range survivors {
			if got[a] != want {
				t.Errorf("the survivor has %+v, want %+v", got[a], want)
			}
			delete(got, a)
		}
		if want := survivors.total().AllocObjects; int64(len(got)) != want {
			t.Errorf("%d killed processes were seen, want %d", len(got), want)
		}
		for a, c := range got {
			if c.InUseObjects > 1 || c.AllocBytes != c.AllocObjects*4096 {
				t.Errorf("%v only ever held one block of 4096 bytes, but has %+v", a, c)
			}
		}
	})
}
