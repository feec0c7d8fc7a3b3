package e2e

import (
	"slices"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

func TestBrokenStacksAreTruncated(t *testing.T) {
	scenarios := []string{"wrong_rules", "wild_frame_pointers", "unmapped_since", "circular_frames", "smashed"}
	eachCase(t, scenarios, func(t *testing.T, j *job, scenario string) {
		// Some of the garbage is an address that changes from run to run.
		j.varies = scenario == "smashed"
		r := j.run(shimCase("stacks"), scenario).wantExact()
		for _, s := range r.heap.handedOut() {
			if stack := s.functions(); stack[0] != "allocate" || stack[len(stack)-1] != "[truncated]" {
				t.Errorf("the stack is %q, want one from allocate to [truncated]", stack)
			}
		}
	})
}

func TestCoroutineStacks(t *testing.T) {
	want := map[string]int64{"coroutines": 6, "coroutine_next_to_thread": 1}
	eachCase(t, keys(want), func(t *testing.T, j *job, scenario string) {
		r := j.run(shimCase("stacks"), scenario).wantExact()
		inside := slices.DeleteFunc(r.heap.at("allocate"), func(s sample) bool { return s.functions()[1] != "coroutine" })
		if got := total(inside).InUseObjects; got != want[scenario] {
			t.Errorf("coroutines hold %d blocks, want %d", got, want[scenario])
		}
	})
}

func TestSmallestThreadStack(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		runUnprofiled(j, shimCase("stacks"), "smallest_thread")
		r := j.run(shimCase("stacks"), "smallest_thread").wantExact()
		wantCalls(t, r.heap.only(t, "allocate"), "allocate", "on_small_stack", "thread_main")
	})
}

// wantSpiedCalls checks that the registers program, which does its own checking, was really hooked.
func wantSpiedCalls(r *result) {
	r.t.Helper()
	r.wantComplete()
	if got := total(r.heap.at("call_with")); got.AllocObjects != 4 || got.AllocBytes != 4*4096 {
		r.t.Errorf("call_with has %+v, want four allocations of 4096 bytes", got)
	}
	for _, s := range r.heap.handedOut() {
		wantCalls(r.t, s, "call_with", "check_call", "check_calls", "main")
	}
}

func TestRegistersAndErrnoAreKept(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.setenv("LD_LIBRARY_PATH", shimCase("spy"))
		wantSpiedCalls(j.run(shimCase("registers")))
	})
}

func TestFailingCallsGetTheDriversAnswer(t *testing.T) {
	answers := map[string]string{"failures": `MIB\) = 201,`, "after_shutdown": `kept\) = 4,`}
	eachCase(t, keys(answers), func(t *testing.T, j *job, scenario string) {
		needSimulator(t)
		r := runUnchanged(j, shimCase("answers"), scenario).wantExact()
		wantMatches(t, "the answers", r.stdout, answers[scenario])
	})
}

func TestSeccompAllowLists(t *testing.T) {
	scenarios := map[string][]string{"kills_the_rest": nil, "inherits": {"simple-shared"}}
	eachCase(t, keys(scenarios), func(t *testing.T, j *job, scenario string) {
		needSimulator(t)
		j.isolateGPUs()
		command := []string{shimCase("confined"), scenario}
		for _, name := range scenarios[scenario] {
			command = append(command, shimCase(name))
		}
		runUnprofiled(j, command...)
		j.run(command...).wantExact()
	})
}

func TestShimWithItsSystemCallsRefused(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		needSimulator(t)
		r := j.run(shimCase("confined"), "refuses_the_rest")
		r.wantIncomplete("the result of cuMemAlloc_v2 could not be read")
	})
}

// PyDLL keeps the GIL during the call.
func TestHookDoesNotWaitForTheGIL(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		testenv.Tool(t, "python3")
		script := "import ctypes, sys; ctypes.PyDLL(sys.argv[1]).plugin_run_on_thread()"
		j.run("python3", "-c", script, shimCase("libplugin.so")).wantExact().heap.only(t, "plugin_allocate")
	})
}

func TestLoadingRacesWithAllocation(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		j.varies, j.flags = true, []string{"--lossless"}
		r := j.run(shimCase("races"), "loading", shimCase("libplugin.so")).wantExact()
		for _, s := range r.heap.handedOut() {
			wantCalls(t, s, "keep_churning")
		}
	})
}

func TestExitRacesWithLoadingAndAllocation(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		j.varies, j.flags = true, []string{"--lossless"}
		const runs = 3
		r := j.run("sh", "-ec", `"$@"; "$@"; "$@"`, "sh", shimCase("races"), "loading", shimCase("libplugin.so"), "exit")
		r.wantComplete()
		if got := r.ledger(); len(got) != runs || got.total().AllocObjects < runs*100 || got.total().InUseObjects > runs*2 {
			t.Errorf("want %d processes that each hold at most two of 100 blocks or more, have %v", runs, got)
		}
	})
}

func TestForkRacesWithAllocation(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.varies, j.flags = true, []string{"--lossless"}
		j.run(shimCase("races"), "forking").wantExact()
	})
}

// A child cannot use CUDA if anything has started it in the parent.
func TestCUDAIsNeverStartedForTheProgram(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		if got := j.run(shimCase("opener"), "forks_before_cuda", "4").wantExact().ledger(); len(got) != 4 {
			t.Errorf("want four processes, have %v", got)
		}
	})
}
