package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// prediction is the JSON of `vramprof fit`.
type prediction struct {
	LargestBatch struct{ Low, High int64 } `json:"largest_batch"`
	Fixed        int64                     `json:"fixed_bytes"`
	PerSample    int64                     `json:"bytes_per_sample"`
	Least        int64                     `json:"least_bytes"`
	Stack        []struct{ Function string }
	Assumptions  []string
}

func (j *job) predict(args ...string) (p prediction) {
	j.t.Helper()
	text, _ := j.invoke(0, append([]string{"fit", "--format", "json"}, args...)...)
	must(j.t, json.Unmarshal([]byte(text), &p))
	return p
}

// wantBounds tries the ends of a predicted range.
func (j *job) wantBounds(card string, p prediction, fits func(batch int64) bool) {
	j.t.Helper()
	low, high := p.LargestBatch.Low, p.LargestBatch.High
	j.t.Logf("on %s: %d to %d", card, low, high)
	if low == 0 || (high-low)*5 > low {
		j.t.Errorf("on %s, the range from %d to %d is not within 20%%", card, low, high)
	}
	if !fits(low) {
		j.t.Errorf("on %s, the low bound %d does not fit", card, low)
	}
	if fits(high + 1) {
		j.t.Errorf("on %s, a batch above the high bound %d fits", card, high)
	}
}

// recordBatch runs the program batches, and returns the argument of fit for that run.
func (j *job) recordBatch(status, batch int, variant string) string {
	j.t.Helper()
	j.out = fmt.Sprint(variant, batch)
	j.start(program("batches"), strconv.Itoa(batch), variant).wait().wantStatus(status)
	return fmt.Sprintf("%d=%s", batch, j.out)
}

func TestFitFollowsAPeakThatMoves(t *testing.T) {
	needSimulator(t)
	onEachSource(t, func(t *testing.T, j *job) {
		// Both runs have the same peak, in the update.
		runs := []string{j.recordBatch(0, 4, "plain"), j.recordBatch(0, 2, "plain")}
		p := j.predict(runs...)
		j.wantEqual("the fixed, per-sample and least bytes", []int64{p.Fixed, p.PerSample, p.Least}, []int64{500 * mib, 10 * mib, 900 * mib})
		j.wantEqual("the function of the peak", p.Stack[0].Function, "forward")
		j.wantEqual("the prediction for the recorded size of card", j.predict(append(runs, "--capacity", "8G")...).LargestBatch, p.LargestBatch)

		for _, card := range []string{"2G", "8G", "80G"} {
			j.setenv("CUDASIM_CAPACITY", card)
			j.isolateGPUs()
			j.wantBounds(card, j.predict(append(runs, "--capacity", card)...), func(batch int64) bool {
				return j.spawn(j.command(program("batches"), strconv.FormatInt(batch, 10))).exit() == 0
			})
		}

		// Here the largest batch, of 40, still has its peak in the update.
		j.wantEqual("the bytes for each sample on a tight card", j.predict(append(runs, "--capacity", "1225M")...).PerSample, 10*mib)

		j.setenv("CUDASIM_CAPACITY", "1G")
		j.wantEqual("the status of one sample on 1G", j.spawn(j.command(program("batches"), "1")).exit(), 1)
		text, _ := j.invoke(0, append([]string{"fit", "--capacity", "1G"}, runs...)...)
		wantMatches(t, "the answer", strings.Join(strings.Fields(text), " "), `no batch fits.* One sample needs 900 MiB, in update at batches\.c`)
	})
}

func TestFitRefuses(t *testing.T) {
	needSimulator(t)
	onSource(t, shimSource, func(t *testing.T, j *job) {
		two, four := j.recordBatch(0, 2, "plain"), j.recordBatch(0, 4, "plain")
		j.recordRounds("other", 1, program("rounds"), "tight")
		j.copy(filepath.Join(repository, "testdata", "recordings", "format-1", "run.vram"), "old/run.vram")
		for reason, args := range map[string][]string{
			`at least two batch sizes`:                                               {two},
			`"plain4" is not of the form BATCH=DIR`:                                  {two, "plain4"},
			`batch size in "four=plain4" must be a whole`:                            {two, "four=plain4"},
			`batch size in "0=plain4" must be a whole`:                               {two, "0=plain4"},
			`batch size 2 is given twice`:                                            {two, "2=plain4"},
			`are the same run`:                                                       {two, "4=plain2"},
			`missing does not exist`:                                                 {two, "4=missing"},
			`--capacity is 0`:                                                        {two, four, "--capacity", "0"},
			`different programs`:                                                     {two, "4=other"},
			`4=old was recorded by an older vramprof`:                                {two, "4=old"},
			`does not grow in proportion.* forward at`:                               {j.recordBatch(0, 2, "square"), j.recordBatch(0, 4, "square")},
			`does not grow in proportion.* in 2=plain4 and .* check the batch sizes`: {"2=plain4", "4=plain2"},
			`forward_each at .* has 2 at a time`:                                     {j.recordBatch(0, 2, "list"), j.recordBatch(0, 4, "list")},
			`not on one line`:                                                        {"1=square4", two, four},
			`does not grow with the batch`:                                           {j.recordBatch(0, 2, "flat"), j.recordBatch(0, 4, "flat")},
			`4=leak4 has a leak`:                                                     {two, j.recordBatch(0, 4, "leak")},
			`4=crash4 ended with the status 3`:                                       {two, j.recordBatch(3, 4, "crash")},
			`2000=plain2000 ran out of memory`:                                       {two, j.recordBatch(1, 2000, "plain")},
		} {
			answer, message := j.invoke(1, slices.Concat([]string{"fit"}, args)...)
			j.wantEqual("the answer", answer, "")
			wantMatches(t, "the error", strings.Join(strings.Fields(message), " "), reason)
		}
	})
}
