package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func (f finding) adviceCodes() (codes []string) {
	for _, a := range f.Advice {
		codes = append(codes, a.Code)
	}
	return codes
}

func (j *job) failToTake(mebibytes string) *result {
	j.t.Helper()
	const outOfMemory = 2
	return j.start(program("card"), "take", mebibytes).wait().wantStatus(outOfMemory)
}

func TestFollowingAdviceOnAnUntracedNeighbor(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.useCard()
		hog := j.spawn(j.command(program("answers"), "hog", "--token=secret"))
		hog.awaitOutput("holding")
		r := j.failToTake("3000")
		oom, pid := r.wantFindings("oom")["oom"], int64(hog.pid)
		j.wantEqual("the neighbors", oom.Evidence.OtherProcesses, []neighbor{{PID: pid, Process: "answers", Bytes: j.printed(hog.stdout(), "footprint")}})
		wantMatches(t, "the message", oom.Message, fmt.Sprintf(`Process %d \(answers\), which is not traced`, pid))
		j.wantEqual("the advice", oom.adviceCodes(), []string{"choose_another_gpu", "stop_other_process"})
		report, _ := j.invoke(0, "report", "--format", "json", j.out)
		j.wantEqual("whether its command line is shown", strings.Contains(report+r.stderr, "secret"), false)

		j.out = "on-another-gpu"
		j.setenv("CUDA_VISIBLE_DEVICES", "1")
		j.run(program("card"), "take", "3000").wantFindings()

		j.out = "after-its-end"
		j.unsetenv("CUDA_VISIBLE_DEVICES")
		hog.signal(syscall.SIGKILL)
		hog.exit()
		j.run(program("card"), "take", "3000").wantFindings()
	})
}

// The name that /proc has for a PID of the host would be another process's.
func TestNeighborUnderHostPIDsHasNoName(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.useCard()
		j.setenv("CUDASIM_NVML_HOST_PIDS", "1")
		bytes := j.startNeighbour()
		others := j.failToTake("3000").wantFindings("oom")["oom"].Evidence.OtherProcesses
		if len(others) != 1 || others[0].Process != "" || others[0].Bytes != bytes {
			t.Errorf("the neighbors are %+v, want one of %d bytes with no name", others, bytes)
		}
	})
}

func TestNeighborOnAnotherMIGInstanceIsNotNamed(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.useCard()
		j.setenv("CUDASIM_MIG", "1")
		j.setenv("CUDA_VISIBLE_DEVICES", "MIG-bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbb01")
		j.startNeighbour()
		j.setenv("CUDA_VISIBLE_DEVICES", firstInstance)
		j.wantEqual("the neighbors", j.failToTake("9000").wantFindings("oom")["oom"].Evidence.OtherProcesses, []neighbor(nil))
	})
}

func TestStrayContextInNativeCode(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.useCard()
		f := j.run(program("card"), "stray").wantFindings("stray_context")["stray_context"]
		j.wantEqual("the finding", []any{f.Device, f.Bytes, f.adviceCodes()}, []any{"0", cardContext, []string{"set_device_first", "hide_other_gpus"}})
		wantMatches(j.t, "the stack", fmt.Sprint(f.Stack), "print_free_memory")
	})
}
