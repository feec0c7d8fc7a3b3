package findings_test

import (
	"slices"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/recording"
)

// wantGainOfEachStep starts at the second step, since the first makes what the others reuse.
func wantGainOfEachStep(t *testing.T, r *recording.Recording, leastStarts int, want int64) {
	t.Helper()
	all := findings.StepsOf(r)
	if len(all) != 1 || len(all[0].Starts) < leastStarts {
		t.Fatalf("the steps are %+v, want at least %d of one process", all, leastStarts)
	}
	starts := all[0].Starts
	for i := 2; i < len(starts); i++ {
		var gain int64
		for _, f := range all[0].Floors {
			gain += f.Rises[i].Bytes
		}
		if steps := starts[i].Step - starts[i-1].Step; gain != steps*want {
			t.Errorf("the %d steps before step %d kept %d bytes, want %d each", steps, starts[i].Step, gain, want)
		}
	}
}

func TestFloorsOfAModelsSteps(t *testing.T) {
	for name, leaks := range map[string]bool{"healthy": false, "leaking": true} {
		// In the short run, there are far more steps than ticks.
		for _, length := range []time.Duration{time.Millisecond, time.Minute} {
			t.Run(name+" "+length.String(), func(t *testing.T) {
				r := runScript(t, length, func(s *script) {
					n := s.build("model", 64*mib).withAdam()
					for range 150 {
						output := n.train("step", 80*mib)
						if leaks {
							s.tensor(s.at("", "remember"), 3*mib, heldBy("history", "[*]"))
						}
						s.drop(output)
					}
				})
				wantGainOfEachStep(t, r, 40, map[bool]int64{true: 3 * mib}[leaks])
			})
		}
	}
}

func TestFloorsWithoutAModel(t *testing.T) {
	for name, step := range map[string]func(*program){
		"a line of its own": func(p *program) {
			input := p.alloc("input", 700*mib)
			p.wait(0.01)
			p.alloc("remember", mib)
			p.free(input, p.alloc("scratch", gib))
		},
		"beside a temporary": func(p *program) {
			p.alloc("both", mib)
			large := p.alloc("both", gib)
			p.wait(0.01)
			p.free(large)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := record(t, time.Minute, 0, func(p *program) { p.loop(30, 0.5, func(int) { step(p) }) })
			wantGainOfEachStep(t, r, 29, mib)
		})
	}
}

func TestNoStepsWithoutARhythm(t *testing.T) {
	for name, run := range map[string]func(*program){
		"loading": func(p *program) {
			p.loop(30, 1, func(int) { p.alloc("weights", mib); p.alloc("biases", 1024) })
		},
		"random requests": func(p *program) {
			p.loop(900, 1, func(int) { p.free(p.alloc([]string{"a", "b", "c", "d", "e"}[p.IntN(5)], mib)) })
		},
	} {
		if got := findings.StepsOf(record(t, time.Minute, 0, run)); len(got) > 0 {
			t.Errorf("%s has the steps %v", name, got[0].Starts)
		}
	}
}

func TestFloorsOfBursts(t *testing.T) {
	// Each makes about as many blocks in all as there are steps.
	for name, blocksIn := range map[string]func(step int64) int64{
		"once":           func(step int64) int64 { return map[int64]int64{70: 100}[step] },
		"every 10 steps": func(step int64) int64 { return map[int64]int64{0: 10}[step%10] },
	} {
		r := runScript(t, time.Hour, func(s *script) {
			n := s.build("model", 64*mib)
			// After so much work, a whole burst fits in one tick.
			for range 10_000 {
				s.work()
			}
			for step := range int64(100) {
				s.drop(n.train("step", 80*mib))
				for range blocksIn(step + 1) {
					s.tensor(s.at("", "copy"), mib, heldBy("copies", "[*]"))
				}
			}
		})
		all := findings.StepsOf(r)[0]
		var got int64
		for i, start := range all.Starts {
			for _, f := range all.Floors {
				got += f.Rises[i].Bytes
			}
			// A floor may lack what the step before allocated after its last tick.
			var before, sooner int64
			for step := int64(1); step < start.Step; step++ {
				before, sooner = before+blocksIn(step)*mib, before
			}
			if got > before || got < sooner {
				t.Errorf("%s: the floor of step %d is %d, want %d", name, start.Step, got, before)
			}
		}
	}
}

func TestLeakCountsTheStepsOfItsOwnLoop(t *testing.T) {
	const steps = 40
	r := runScript(t, time.Minute, func(s *script) {
		n := s.build("model", 64*mib)
		// The leak's line is nearer to the call of the validation than to that of the training.
		for _, line := range []string{"step", "a", "b", "c", "remember", "validate"} {
			s.at("", line)
		}
		for step := range steps {
			s.drop(n.train("step", 80*mib))
			s.tensor(s.at("", "remember"), 10*mib, heldBy("history", "[*]"))
			for i := 0; i < 3 && step%10 == 9; i++ {
				s.drop(n.forward("validate", 80*mib)...)
			}
		}
	})
	all := findings.Find(r, findings.All)
	if i := slices.IndexFunc(all, func(f findings.Finding) bool { return f.Kind == findings.Leak }); i < 0 || all[i].Evidence.Steps != steps {
		t.Errorf("the findings are %+v, want a leak over %d steps", all, steps)
	}
}
