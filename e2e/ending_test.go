package e2e

import (
	"encoding/json"
	"syscall"
	"testing"
)

// wantExit compares recordings[0].exit, which is absent if want is empty.
func (j *job) wantExit(want string) {
	j.t.Helper()
	text, _ := j.invoke(0, "report", "--format", "json", j.out)
	var d struct {
		Recordings []struct{ Exit json.RawMessage }
	}
	must(j.t, json.Unmarshal([]byte(text), &d))
	var got []byte
	if exit := d.Recordings[0].Exit; exit != nil {
		got, _ = json.Marshal(exit)
	}
	j.wantEqual("the exit in the JSON", string(got), want)
}

func TestEndingComesFirst(t *testing.T) {
	cases := map[string]struct {
		script      string
		status      int
		words, exit string
	}{
		"crash":             {`"$0" leaf; kill -SEGV $$`, 139, `crashed with SIGSEGV \(segmentation fault\)`, `{"status":139,"signal":"SIGSEGV"}`},
		"crash_before_CUDA": {`kill -ABRT $$`, 134, `crashed with SIGABRT \(aborted\)`, `{"status":134,"signal":"SIGABRT"}`},
		"kill":              {`"$0" leaf; kill -KILL $$`, 137, "was killed by SIGKILL", `{"status":137,"signal":"SIGKILL"}`},
		"failure":           {`"$0" leaf; exit 3`, 3, "failed with exit status 3", `{"status":3}`},
		"crash_in_a_script": {`exit 139`, 139, "failed with exit status 139, which is how a shell reports SIGSEGV", `{"status":139}`},
	}
	eachCase(t, keys(cases), func(t *testing.T, j *job, name string) {
		c := cases[name]
		r := j.start("sh", "-c", "ulimit -c 0; "+c.script, program("faults")).wait().wantStatus(c.status)
		r.wantStderr(`\Avramprof: tracing with .*\nvramprof: the command ` + c.words + "\n")
		r.wantInReport(`\Athe command ` + c.words + "\n")
		check, _ := j.command(vramprof(), "check", j.out).Output()
		wantMatches(t, "the check", string(check), `\Anote: the command `+c.words+"\n")
		j.wantExit(c.exit)
	})
}

func TestSuccessIsOnlyInTheJSON(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		s := j.start(program("service")).asService()
		j.awaitRecorded(serviceStart)
		j.wantExit("")
		s.wait().wantStatus(0).wantNoStderr("vramprof: the command.*")
		j.wantExit(`{"status":0}`)
	})
}

func TestEndingsOfSeveralRanks(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		for name, script := range map[string]string{"1": "exit 1", "2": "true", "3": "kill -SEGV $$", "10": "exit 1"} {
			j.out = "job/" + name
			j.start("sh", "-c", "ulimit -c 0; "+script).wait()
		}
		text, _ := j.invoke(0, "report", "job")
		wantMatches(t, "the report", text, `\Athe command of job/3 crashed .*\nthe command of job/1, job/10 failed with exit status 1\n\n`)
	})
}

func TestEndingThroughSudo(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		withPrivateSudo(j, true)
		j.flags = []string{"--sudo"}
		j.start("sh", "-c", "kill -KILL $$").wait().wantStatus(137).wantStderr("the command was killed by SIGKILL")
		j.wantExit(`{"status":137,"signal":"SIGKILL"}`)
	})
}

func TestEndingAfterAnAttach(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		// This parent never collects the status, so any kernel still has it.
		s := j.startService("sh", "-c", `exec 3<&0; "$0" <&3 & exec sleep 1000`, program("service"))
		j.attach(s.ownPID).detach()
		j.wantExit("")
		p := j.attach(s.ownPID, "--force")
		must(t, syscall.Kill(s.ownPID, syscall.SIGKILL))
		p.wait().wantStatus(0).wantStderr("the command was killed by SIGKILL")
		j.wantExit(`{"status":137,"signal":"SIGKILL"}`)
	})
}
