//go:build frameworks

package e2e

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// leaksExactly compares the one leak with what the program has printed as kept.
func leaksExactly(r *result, d document) {
	r.t.Helper()
	var sizes []int64
	for _, f := range d.Findings {
		if f.Kind == "leak" {
			sizes = append(sizes, f.Bytes)
		}
	}
	r.job.wantEqual("the leaks", sizes, []int64{r.printed("kept")})
	r.job.invoke(1, "check", r.job.out)
}

func passesCheck(r *result, _ document) {
	r.t.Helper()
	r.job.invoke(0, "check", r.job.out)
}

func init() {
	addCases(
		knownCase{
			command: "slice_keeps_whole_tensor.py", capacity: "8G", kind: "leak", atLine: true, check: leaksExactly,
			screen: []string{`features\[\*\]`, `Each is 24 MiB`, `the data is only`, `\.clone\(\)`}, notOnScreen: []string{`\.detach\(\)`},
			// The features themselves still grow, as the program means them to.
			cures: []string{"clone_view"}, remains: "leak",
			checkCure: func(before, after *result, followed advice) {
				after.job.wantEqual("the saving", followed.SavesBytes, before.printed("kept")-after.printed("kept"))
				leaksExactly(after, after.document())
			},
		},
		knownCase{
			command: "notebook_out_history.py", capacity: "8G", kind: "leak", check: leaksExactly,
			screen: []string{`Out\[\*\] holds keeps growing: by 3\.0 GiB in 12 blocks, over 12 cells`, `<module> Cell In\[2\]:1\b`},
			cures:  []string{"clear_output"},
		},
		knownCase{
			command: "notebook_out_history.py twice", capacity: "8G", kind: "leak",
			screen: []string{`kept\[\*\] holds keeps growing: by 4\.0 GiB in 16 blocks, over 8 cells`, `keep Cell In\[1\]:7\b`},
		},
		knownCase{command: "notebook_out_history.py cuda", capacity: "8G", kind: "leak", screen: []string{`by 2\.5 GiB in 10 blocks, over 10 cells`}},
		knownCase{command: "generated_callers.py", capacity: "24G", kind: "leak", atLine: true, check: leaksExactly, screen: []string{`by 18\.[78]\d? GiB`}, cures: []string{"free_blocks"}},
		knownCase{
			command: "leak_beside_temporary.py", capacity: "8G", kind: "leak", atLine: true, check: leaksExactly,
			screen: []string{`by 300 MiB in 300 blocks`}, notOnScreen: []string{`freed only`},
		},
		knownCase{command: "cycle_garbage_fills_card.py", capacity: "80G", kind: "freed_late", atLine: true, screen: []string{`reference cycle`}, cures: []string{"break_cycle"}},
		knownCase{command: "generate_kv_cache.py 1 300", capacity: "24G", screen: []string{`The KV cache takes 1[56]\d MiB`, `cannot show in 1 step`}, check: passesCheck},
		knownCase{command: "load_paths_category.py", capacity: "8G", screen: []string{`parameters 174 MiB`}, check: passesCheck},
		knownCase{
			command: "not_a_leak_workspace_per_stream.py", environment: "torch211", capacity: "8G", check: passesCheck,
			screen: []string{`cuBLAS workspaces: PyTorch keeps one for each stream`, `Use one stream`},
			cures:  []string{"one_stream"}, checkCure: wantLowerPeak,
		},
	)
}

// Each loop has its own process, and so has each loop that follows its advice.
func TestKindsOfGrowthAndTheirCures(t *testing.T) {
	t.Parallel()
	c := knownCase{command: "kinds_of_growth.py", capacity: "8G"}
	r := c.run(t, sources[len(sources)-1], "").wantStatus(0)
	byProcess := map[string][]finding{}
	for _, f := range r.document().Findings {
		if f.Kind != "held_at_exit" || f.Evidence.Uncertain {
			byProcess[strconv.FormatInt(f.PID, 10)] = append(byProcess[strconv.FormatInt(f.PID, 10)], f)
		}
	}
	var cures []string
	for _, loop := range regexp.MustCompile(`(?m)^loop: (\d+) (\w+) (\S+) (\S+) (\S+)$`).FindAllStringSubmatch(r.stdout, -1) {
		found, name, kind, holder, cure := byProcess[loop[1]], loop[2], loop[3], loop[4], loop[5]
		switch {
		case kind == "-" && len(found) == 0:
		case len(found) != 1 || found[0].Kind != kind || len(found[0].Holders) == 0 || !strings.HasPrefix(found[0].Holders[0].Path, holder):
			t.Errorf("%s: got %+v, want %s in %s", name, found, kind, holder)
		case slices.ContainsFunc(found[0].Advice, func(a advice) bool { return a.Code == cure }):
			cures = append(cures, cure)
		}
	}
	r.job.wantEqual("the advice that was given and followed", cures, []string{"store_number", "remove_hook", "bound_cache", "collect_garbage"})
}

func TestFollowingAdviceNamesTheHolder(t *testing.T) {
	t.Parallel()
	c := knownCase{command: "kinds_of_growth.py joined_with_cat", capacity: "8G", flags: []string{"--no-holders"}}
	r := c.run(t, sources[0], "").wantStatus(0)
	r.job.wantEqual("the advice", r.wantFindings("leak")["leak"].Advice[0].Code, "read_holders")
	wantMatches(t, "the first screen", r.firstScreen(), `holder is not known`)
	c.flags = nil
	wantMatches(t, "the first screen with holders", c.run(t, sources[0], "").firstScreen(), `Keep only what you need in kept\[\*\]`)
}
