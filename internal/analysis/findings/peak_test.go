package findings_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// inPackage returns the name of a stack in which line 7 of the user's script calls a package. The place is a file and a function.
func (p *program) inPackage(op, place string) string {
	name := op + " " + place
	if _, known := p.stackIDs[name]; !known {
		file, function, _ := strings.Cut(place, " ")
		p.stackIDs[name] = event.StackID(p.stacks.Len())
		p.stacks.Add(stacks.Whole{Op: op, Locations: []*stacks.Location{
			{Language: stacks.Python, Frames: []stacks.Frame{{Function: function, File: "/lib/python3.13/site-packages/" + file, Line: 1}}},
			{Language: stacks.Python, Frames: []stacks.Frame{{Function: "<module>", File: "/home/job.py", Line: 7}}},
		}})
	}
	return name
}

const (
	weightsPlace = "torch/nn/modules/linear.py Linear.__init__"
	forwardPlace = "torch/nn/modules/module.py Module._call_impl"
	jitPlace     = "jax/_src/pjit.py _run_python_pjit"
	putPlace     = "jax/_src/api.py device_put"
)

func optimizerSteps(function string, size int) func(*program) {
	return func(p *program) {
		p.allocMany(p.inPackage("", weightsPlace), 16, size)
		p.loop(5, 1, func(int) { p.free(p.allocMany(p.inPackage("", function), 16, size)...) })
	}
}

func jittedCalls(place string, replaces bool) func(*program) {
	return func(p *program) {
		var results []uint64
		if first := p.allocMany(p.inPackage("", putPlace), 4, 64*mib); replaces {
			results = first
		}
		p.loop(5, 1, func(int) {
			next := p.allocMany(p.inPackage("jit_advance", place), 4, 64*mib)
			p.free(results...)
			results = next
		})
	}
}

func adviceCodesOf(all []findings.Advice) (codes []string) {
	for _, a := range all {
		codes = append(codes, a.Code)
	}
	return codes
}

func TestAPeakIsExplained(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		run    func(*program)
		what   string
		advice []string
	}{
		"native code, where a later allocation stays below the peak": {
			run:  func(p *program) { p.free(p.alloc("plan", gib), p.alloc("solve", mib)); p.alloc("save", gib) },
			what: "The peak came in solve at scenario.c:1.",
		},
		"loading": {
			run:  func(p *program) { p.allocMany(p.inPackage("", weightsPlace), 4, gib) },
			what: "The peak came while the model was loaded, at job.py:7.",
		},
		"a forward pass": {
			run:  func(p *program) { p.free(p.allocMany(p.inPackage("", forwardPlace), 4, gib)...) },
			what: "The peak came in a forward pass, at job.py:7. 4.0 GiB of it is activations.",
		},
		"foreach": {
			run: optimizerSteps("torch/optim/rmsprop.py _multi_tensor_rmsprop", 64*mib), advice: []string{"no_foreach"},
			what: "The peak came in the optimizer's step, at job.py:7. 1.0 GiB of it is temporaries of step(), which updates all parameters at once.",
		},
		"foreach in a small model": {
			run:  optimizerSteps("torch/optim/adam.py _multi_tensor_adam", mib),
			what: "The peak came in the optimizer's step, at job.py:7. 16 MiB of it is temporaries of step(), which updates all parameters at once.",
		},
		"what may be SGD's momentum": {
			run:  optimizerSteps("torch/optim/sgd.py _multi_tensor_sgd", 64*mib),
			what: "The peak came in the optimizer's step, at job.py:7.",
		},
		"results that replace the arguments": {
			run: jittedCalls(jitPlace, true), advice: []string{"donate_arguments"},
			what: "The peak came in the jitted function advance, at job.py:7. The old and the new state are both alive, 256 MiB each.",
		},
		"arguments that stay": {run: jittedCalls(jitPlace, false), what: "The peak came in the jitted function advance, at job.py:7."},
		"JAX without jit":     {run: jittedCalls("jax/_src/numpy/array_methods.py deferring_binary_op", true), what: "The peak came at job.py:7."},
		"lost events": {run: func(p *program) {
			optimizerSteps("torch/optim/adam.py _multi_tensor_adam", 64*mib)(p)
			p.status.Lost = 1
		}},
		"another process reaches the device's peak": {run: func(p *program) { p.alloc("large", gib); p.start("other").alloc("small", mib) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			peak := findings.ExplainPeak(query.Merge(record(t, time.Minute, 1, c.run)))
			if got := adviceCodesOf(peak.Advice); peak.What != c.what || !slices.Equal(got, c.advice) || peak.Process.Name != "main" {
				t.Errorf("the peak of %s is %q with advice %q, want %q with %q", peak.Process.Name, peak.What, got, c.what, c.advice)
			}
		})
	}
}

func TestThePeakOfAJobIsThatOfItsLargestRecording(t *testing.T) {
	t.Parallel()
	small := record(t, time.Minute, 1, func(p *program) { p.alloc("small", mib) })
	large := record(t, time.Minute, 1, func(p *program) { p.alloc("first", gib); p.alloc("last", mib) })
	if got := findings.ExplainPeak(query.Merge(small, large)).Stack.Frames()[0].Function; got != "last" {
		t.Errorf("the peak was reached in %s, want last", got)
	}
	if got := findings.ExplainPeak(query.Merge(record(t, time.Minute, 1, func(*program) {}))); got != nil {
		t.Errorf("a run without memory has the peak %+v", got)
	}
}

func TestAdviceForALargeStepFitsTheProgram(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// The card is filled from a place, and then a request of the op fails there. Native code has no place.
		place, op string
		want      []string
	}{
		"native code": {want: []string{"smaller_pieces"}},
		"a forward pass of which nothing more is known": {place: forwardPlace, want: []string{"smaller_batch", "read_holders"}},
		"the first result of a jitted function":         {jitPlace, "jit_advance", []string{"donate_arguments", "smaller_pieces", "read_holders"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := findings.Find(record(t, time.Minute, 1, func(p *program) {
				filler, request := "grid", "solve"
				if c.place != "" {
					filler, request = p.inPackage("", c.place), p.inPackage(c.op, c.place)
				}
				p.occupy(0)
				p.allocMany(filler, 2, 3*gib)
				p.measure(6*gib + 256*mib)
				p.fail(allocators.CUDA, request, 3*gib)
			}), findings.All)

			findings.ByUrgency(all)
			if got := adviceCodesOf(all[0].Advice); !slices.Equal(got, c.want) {
				t.Errorf("the advice for %q is %q, want %q", all[0].What, got, c.want)
			}
		})
	}
}
