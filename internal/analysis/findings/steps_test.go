package findings_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

func TestStepsOfModels(t *testing.T) { check(t, models) }
func TestSpreadGrowth(t *testing.T)  { check(t, spreadGrowth) }
func TestLateFrees(t *testing.T)     { check(t, lateFrees) }

// files has the file of each function that is not in the user's script.
var files = map[string]string{
	"_call_impl": "/site-packages/torch/nn/modules/module.py", "generate": "/site-packages/transformers/generation/utils.py",
	"predict": "/site-packages/keras/src/trainer.py", "load": "/site-packages/torch/serialization.py", "step": "/site-packages/torch/optim/adam.py",
	"update": "/site-packages/transformers/cache_utils.py",
}

// scripted names a stack of a script by its functions, the innermost first, with spaces between them. Each may have a line after a colon.
func (p *program) scripted(language stacks.Language, calls string) string {
	if _, known := p.stackIDs[calls]; !known {
		var whole stacks.Whole
		for call := range strings.FieldsSeq(calls) {
			function, number, _ := strings.Cut(call, ":")
			line, _ := strconv.Atoi(number)
			frame := stacks.Frame{Function: function, File: "/train.py", Line: max(line, 1)}
			if file, isInstalled := files[function]; isInstalled {
				frame.File = file
			}
			whole.Locations = append(whole.Locations, &stacks.Location{Language: language, Frames: []stacks.Frame{frame}})
		}
		p.stackIDs[calls] = event.StackID(p.stacks.Len())
		p.stacks.Add(whole)
	}
	return calls
}

func (p *program) tensor(calls string, size int) uint64 {
	return p.alloc(p.scripted(stacks.Python, calls), size)
}

// forward runs a model of 12 layers, and returns what each has saved.
func (p *program) forward(caller string, size int) (saved []uint64) {
	for layer := range 12 {
		in := event.Origin{Labels: event.Labels{}.With(event.ModuleLabel, fmt.Sprint("layers.", layer))}
		product := p.allocAs(in, p.scripted(stacks.Python, "linear _call_impl "+caller), size)
		saved = append(saved, p.allocAs(in, p.scripted(stacks.Python, "relu _call_impl "+caller), size))
		p.free(product)
	}
	return saved
}

// infer frees each step's tensors after the next step, as an assignment does.
func infer(steps int, size func(p *program, i int) int, more func(p *program, i int)) func(*program) {
	return func(p *program) {
		var last []uint64
		p.loop(steps, 1, func(i int) {
			saved := p.forward("main:10", size(p, i))
			p.free(last...)
			last = saved
			more(p, i)
		})
	}
}

func sameSize(*program, int) int      { return mib }
func ascending(_ *program, i int) int { return (i + 1) * mib }
func keepsNothing(*program, int)      {}
func keepsResult(p *program, _ int)   { p.tensor("result:11 main:11", kib) }

func generation(calls, tokens int, keep bool) func(*program) {
	return func(p *program) {
		for range calls {
			mask, cache := p.tensor("generate:1 main", kib), uint64(0)
			var scores []uint64
			p.loop(tokens, 1/float64(calls), func(i int) {
				p.free(p.forward("generate:2 main", mib)...)
				longer := p.tensor("update _call_impl generate:2 main", (i+1)*mib)
				p.free(cache)
				cache, scores = longer, append(scores, p.tensor("generate:3 main", mib))
			})
			if p.free(mask, cache); !keep {
				p.free(scores...)
			}
		}
	}
}

func joined(size func(*program, int) int) func(*program) {
	return func(p *program) {
		var all uint64
		total := 0
		infer(30, size, func(p *program, i int) {
			total += size(p, i)
			longer := p.tensor("concatenate main:11", total)
			p.free(all)
			all = longer
		})(p)
	}
}

var models = []scenario{
	{"one_pass", "", infer(1, sameSize, keepsNothing)},
	{"three_passes", "", infer(3, sameSize, keepsNothing)},
	{"many_passes", "", infer(100, sameSize, keepsNothing)},
	{"ascending_lengths", "", infer(40, ascending, keepsNothing)},
	{"six_ascending_lengths", "", infer(6, ascending, keepsNothing)},
	{"random_lengths", "", infer(9, func(p *program, _ int) int { return (1 + p.IntN(64)) * mib }, keepsNothing)},
	{"one_generation", "", generation(1, 100, true)},
	{"several_generations", "", generation(6, 20, false)},
	{"queue_that_fills_late", "", func(p *program) {
		var queue [88]uint64
		infer(100, sameSize, func(p *program, i int) {
			newest := p.tensor("result:11 main:11", mib)
			p.free(queue[i%len(queue)])
			queue[i%len(queue)] = newest
		})(p)
	}},
	{"list_cleared_each_epoch", "", func(p *program) {
		var results []uint64
		infer(79, sameSize, func(p *program, _ int) {
			if results = append(results, p.tensor("result:11 main:11", 64*mib)); len(results) == 20 {
				p.free(results...)
				results = nil
			}
		})(p)
	}},
	{"optimizer_with_temporaries", "", infer(12, sameSize, func(p *program, i int) {
		var temporaries []uint64
		for range 40 {
			if p.free(p.tensor("step:1 main:12", kib)); i == 0 {
				p.tensor("step:2 main:12", mib)
			}
			temporaries = append(temporaries, p.tensor("step:3 main:12", mib))
		}
		p.free(temporaries...)
	})},
	{"loading_and_nothing_else", "", func(p *program) {
		p.loop(100, 1, func(int) {
			staging := p.tensor("load:1 main", 2*mib)
			p.tensor("load:2 main", mib)
			p.free(staging)
		})
	}},
	{"one_predict", "", func(p *program) {
		var results []uint64
		p.loop(50, 1, func(int) {
			p.free(p.forward("predict:1 main", mib)...)
			results = append(results, p.tensor("predict:2 main", mib))
		})
		p.free(results...)
	}},
	{"decoding_by_hand", "", func(p *program) {
		var cache [2]uint64
		infer(80, sameSize, func(p *program, i int) {
			for k, old := range cache {
				cache[k] = p.tensor("concatenate forward _call_impl main:10", (i+1)*mib)
				p.free(old)
			}
			p.tensor("token main:11", kib)
		})(p)
	}},
	{"one_graph_for_each_size", "", func(p *program) {
		p.loop(40, 1, func(i int) {
			p.free(p.forward("main:10", (i+1)*mib)[1:]...)
			p.create(event.Graph, p.scripted(stacks.Python, "capture main:9"))
		})
	}},
	{"two_steps_that_keep", "", infer(2, sameSize, keepsResult)},
	{"three_steps_that_keep", "uncertain at result", infer(3, sameSize, keepsResult)},
	{"five_steps_that_keep", "leak at result", infer(5, sameSize, keepsResult)},
	{"five_hundred_steps_that_keep", "leak at result", infer(500, sameSize, keepsResult)},
	{"keeping_beside_ascending_lengths", "leak at result", infer(20, ascending, keepsResult)},
	{"keeping_every_fifth", "leak at result", infer(40, sameSize, func(p *program, i int) {
		if i%5 == 4 {
			keepsResult(p, i)
		}
	})},
	{"one_layer_keeps", "leak at relu", func(p *program) {
		p.loop(6, 1, func(int) { p.free(p.forward("main", mib)[1:]...) })
	}},
	{"graphs_with_their_inputs", "leak at relu", func(p *program) {
		p.loop(20, 1, func(int) {
			p.tensor("input main:9", mib)
			p.forward("main:10", mib)
			p.tensor("loss main:10", kib)
			p.tensor("total main:11", kib)
		})
	}},
	{"generations_that_are_kept", "leak at generate", generation(6, 20, true)},
	{"joined_results", "leak at concatenate", joined(sameSize)},
	{"joined_results_of_ascending_lengths", "leak at concatenate", joined(ascending)},
	{"joined_in_hooks", "leak at concatenate", func(p *program) {
		var outputs [2]uint64
		infer(30, sameSize, func(p *program, i int) {
			for k, old := range outputs {
				outputs[k] = p.tensor("concatenate hook _call_impl main:10", (i+1)*mib)
				p.free(old)
			}
		})(p)
	}},
	{"leak_before_another_loop", "leak at result", func(p *program) {
		infer(30, sameSize, keepsResult)(p)
		p.loop(20, 1, func(int) { p.free(p.forward("main:20", mib)...) })
	}},
	{"local_list_freed_on_return", "leak at result", func(p *program) {
		var results []uint64
		infer(40, sameSize, func(p *program, _ int) { results = append(results, p.tensor("result:11 main:11", mib)) })(p)
		p.free(results...)
		p.loop(10, 1, func(int) { p.free(p.forward("main:20", mib)...) })
	}},
	{"one_graph_for_each_step", "object_leak graph at capture", func(p *program) {
		p.loop(40, 1, func(int) {
			p.free(p.forward("main:10", mib)...)
			p.create(event.Graph, p.scripted(stacks.Python, "capture main:9"))
		})
	}},
}

var spreadGrowth = []scenario{
	{"generated_callers", "leak at leaky", func(p *program) {
		p.loop(100, 1, func(i int) { p.tensor(fmt.Sprint("leaky:5 generated", i, " main"), mib) })
	}},
	{"many_handlers", "leak at handler0", func(p *program) {
		p.train(60, 1, func(i int) { p.alloc(fmt.Sprint("handler", i), 2*mib-i) })
	}},
	{"cells_without_holders", "uncertain at cell0", func(p *program) {
		p.loop(12, 1, func(i int) {
			input := p.tensor(fmt.Sprint("input", i), kib)
			p.tensor(fmt.Sprint("cell", i), mib)
			p.free(input)
		})
	}},
	{"long_set_up_through_a_helper", "", func(p *program) {
		p.loop(40, 1, func(i int) {
			staging := p.tensor(fmt.Sprint("upload:3 main:", i+10), kib)
			p.tensor(fmt.Sprint("upload:4 main:", i+10), (1+i%7)*mib)
			p.free(staging)
		})
	}},
}

// collector frees all but the newest block, after a number of steps that varies.
func collector(language stacks.Language, steps, period int) func(*program) {
	return func(p *program) {
		var garbage []uint64
		due := period
		p.loop(steps, 1, func(int) {
			if garbage = append(garbage, p.alloc(p.scripted(language, "array main"), mib)); len(garbage) == due {
				p.free(garbage[:due-1]...)
				garbage, due = garbage[due-1:], due+1
			}
		})
	}
}

var lateFrees = []scenario{
	{"python_collects_often", "freed_late at array", collector(stacks.Python, 2000, 300)},
	{"julia_collects_once", "freed_late at array", collector(stacks.Julia, 455, 245)},
	{"julia_never_collects", "leak at array", collector(stacks.Julia, 200, 245)},
}

func leakOf(t *testing.T, run func(*program)) findings.Finding {
	t.Helper()
	all := slices.DeleteFunc(findings.Find(record(t, time.Minute, 0, run), findings.All), func(f findings.Finding) bool { return f.Kind != findings.Leak })
	if len(all) != 1 {
		t.Fatalf("got %+v, want one leak", all)
	}
	return all[0]
}

func TestSizeOfALeakBesideATemporary(t *testing.T) {
	for name, end := range map[string]func(p *program, kept []uint64, temporary uint64){
		"freed":      func(p *program, _ []uint64, temporary uint64) { p.free(temporary) },
		"left":       func(*program, []uint64, uint64) {},
		"cleaned_up": func(p *program, kept []uint64, temporary uint64) { p.free(append(kept, temporary)...) },
		"failure":    func(p *program, _ []uint64, _ uint64) { p.fail(allocators.CUDA, "take", gib) },
	} {
		f := leakOf(t, func(p *program) {
			var kept []uint64
			var temporary uint64
			p.loop(300, 1, func(int) {
				p.free(temporary)
				kept, temporary = append(kept, p.alloc("take", mib)), p.alloc("take", 2*gib)
			})
			end(p, kept, temporary)
		})
		if f.Bytes != 300*mib || f.Evidence.Objects != 300 {
			t.Errorf("%s: got %s, want 300 blocks of 1 MiB", name, f.What)
		}
	}
}

func TestALeakHasAllItsStacks(t *testing.T) {
	f := leakOf(t, models[slices.IndexFunc(models, func(s scenario) bool { return s.name == "graphs_with_their_inputs" })].run)
	if want := int64(20 * (13*mib + 2*kib)); f.Bytes != want || len(f.Members) != 4 || f.Evidence.Steps != 20 {
		t.Errorf("got %d bytes from %d stacks in %d steps, want %d from 4 in 20", f.Bytes, len(f.Members), f.Evidence.Steps, want)
	}
}
