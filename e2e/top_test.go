package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestTopOnARecordingInProgress(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		needSimulator(t)
		p := j.start(program("rounds"))
		p.send("\n")
		j.awaitRecorded(84 << 20)
		w := j.openWindow(80, 24, vramprof(), "top", "out")
		w.expect(`\Aout: recording for`, `^  0 +\d+% of 8.0 GiB .* 84 MiB `, `^  \d+ rounds +84 MiB `,
			`^> \[context and driver\]`, `^  keep_result rounds.c:22 .* 20 +20 MiB `, `q quit\n\z`, `!without an end`)

		w.press("b")
		w.expect(`since the baseline`)
		p.send("\n")
		w.press("s")
		w.expect(`by growth.*\n> keep_result .* 40 +40 MiB +\+20 MiB  ▁.*█$`, `load_weights .* 64 MiB +0  ▁+$`)
		w.press("Enter")
		w.expect(`41,943,040 bytes in 40 blocks`, `^  keep_result\s+\S*rounds.c:22\n  main\s+\S*rounds.c:32`)
		w.press("Escape")
		w.expect(`STACK`)
		w.press("/", "weights", "Enter")
		w.expect(`^> load_weights`, `!keep_result`)

		w.press("w")
		saved := regexp.MustCompile(`Saved (\S+)`).FindStringSubmatch(w.expect(`Saved \S+gz`))[1]
		if got := total(readProfile(t, j.path(saved)).handedOut()).InUseBytes; got != 104<<20 {
			t.Errorf("the saved profile has %d bytes", got)
		}

		w.resize(160, 48)
		w.press("Escape")
		w.expect(`keep_result rounds.c:22 < main rounds.c:32 {50,}40 `, `Simulated GPU`, `\A(.*\n){47}tab table`)
		p.wait().wantStatus(0)
		w.expect(`\Aout: ended after`, `keep_result .* \+20 MiB`)
		must(t, os.RemoveAll(j.path("out")))
		w.expect(`not live, trying again: out does not exist`, `keep_result`)

		j.recordRounds("out", 3, program("rounds"))
		w.expect(`\Aout: ended after .* growth over the last`, `keep_result .* 60 +60 MiB`, `!not live`, `!104 MiB`)
		w.press("q")
		w.expect(`\Astatus 0\n`, `!STACK`)
	})
}

func TestTopWithoutATerminal(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		p := j.start("sh", "-c", `echo | RANK=0 "$0" && RANK=1 "$0"`, program("rounds"))
		const bothRanks = (84 + 64) << 20
		loaded := j.awaitRecorded(bothRanks)
		j.await("that to be in the earlier half of the run", func() bool { return j.awaitRecorded(bothRanks) > 2*loaded })
		text, _ := j.invoke(0, "top", "out")
		wantMatches(t, "the run in progress", text, `\Aout: recording for`, `(?m)^load_weights .* 1 +64 MiB +0  ▁+$`)

		cut := j.copy(j.path("out", "run.vram"), "cut.vram")
		must(t, os.Chtimes(cut, time.Time{}, time.Now().Add(-time.Hour)))
		text, _ = j.invoke(0, "top", cut)
		wantMatches(t, "the recording that was cut", text, `incomplete: .* last written 1h.* cut short`)

		p.send("\n\n")
		p.wait().wantStatus(0)
		text, _ = j.invoke(0, "top", "out")
		// Rank 0 is back, with what it held before its teardown, and that is no growth.
		wantMatches(t, "the ended run", text, `\Aout: ended after`,
			`(?m)^\d+ rounds rank 0 +84 MiB .* 0  ▁+$`, `(?m)^keep_result .* 60 +60 MiB `)
		if strings.Contains(text, "\x1b") {
			t.Errorf("the text has control sequences: %q", text)
		}

		_, complaint := j.invoke(1, "top", "nowhere")
		wantMatches(t, "the error", complaint, "nowhere does not exist")
	})
}

// Terminal libraries like to run `tmux info` as they are imported.
func TestOtherCommandsLeaveTmuxAlone(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		j.write("tools/tmux", "#!/bin/sh\n: >asked\n")
		j.setenv("PATH", j.path("tools")+":"+j.getenv("PATH"))
		term := openTerminal(j, bash(t))
		term.press("TERM=xterm TMUX=yes "+vramprof()+" version\n", `linux/`, prompt)
		if _, err := os.Stat(j.path("asked")); err == nil {
			t.Error("vramprof version ran tmux")
		}
	})
}

func TestTopOnAServer(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		needSimulator(t)
		token := j.write("token", "sesame\n")
		web, s := j.serveService("--token-file", token)
		_, complaint := j.invoke(1, "top", web.url)
		wantMatches(t, "the error", complaint, "needs a token")

		w := j.openWindow(120, 30, vramprof(), "top", "--token-file", token, strings.TrimPrefix(web.url, "http://127.0.0.1:"))
		w.expect(`: live; `, `^  0 +\d+% of 8.0 GiB  Simulated GPU, 64 MiB reserved .* 164 MiB `, `^  \d+ service +164 MiB `)
		s.order("l")
		w.expect(`^  keep_result .* 20 MiB +\+20 MiB  ▁.*█$`)
		web.wait().wantStatus(0)
		w.expect(`not live, trying again: .*nothing listens there`, `keep_result`)
		w.press("C-c")
		w.expect(`\Astatus 0\n`)
	})
}
