//go:build frameworks

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// The oracle of a prediction is PyTorch itself, without vramprof, on a simulated card of that size.
func TestFitPredictsTheLargestBatch(t *testing.T) {
	t.Parallel()
	for model, batches := range map[string][]int{"mlp": {512, 1024}, "cnn": {2, 4}, "llama": {2, 4}} {
		t.Run(model, func(t *testing.T) {
			onSource(t, shimSource, func(t *testing.T, j *job) {
				python := append(j.inEnvironment("torch216", "python"), workload(t, "batch_sizes.py"))
				judge := newJob(t, shimSource)
				judge.keepUser()
				judge.isolateGPUs()
				trials, asked := judge.spawn(judge.command(python...)), 0
				j.flags = []string{"--no-holders"}
				for _, optimizer := range []string{"adam", "sgd"} {
					var runs []string
					for _, batch := range batches {
						j.out = fmt.Sprint(optimizer, batch)
						j.run(append(python, model, optimizer, strconv.Itoa(batch))...)
						runs = append(runs, fmt.Sprintf("%d=%s", batch, j.out))
					}
					for _, card := range []string{"8G", "24G", "80G"} {
						p := j.predict(append(runs, "--capacity", card)...)
						wantMatches(t, "the assumptions", strings.Join(p.Assumptions, " "), "rounding and fragmentation are counted")
						j.wantBounds(card+" with "+optimizer, p, func(batch int64) bool {
							trials.send(fmt.Sprintln(model, optimizer, batch, card))
							asked++
							return trials.awaitOutput(fmt.Sprintf(`\A(?:(fits|fails)\n){%d}`, asked))[1] == "fits"
						})
					}
				}
			})
		})
	}
}
