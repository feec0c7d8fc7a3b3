package findings_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
)

// malloc is a sample of host memory that stands for blocks of 1 KiB.
func (p *program) malloc(function string, size int) uint64 {
	p.next++
	p.emit(event.Event{Op: event.AllocHost, Origin: event.Origin{Stack: p.stack(function)}, Address: p.next, Handle: uint64(size / kib), Total: uint64(size)})
	return p.next
}

func (p *program) freeHost(address uint64) { p.emit(event.Event{Op: event.FreeHost, Address: address}) }

// weigh walks the Python heap in every twentieth step.
func (p *program) weigh(step int, containers ...holders.Container) {
	if step%20 == 19 {
		p.emit(event.Event{Op: event.BeginWalk, Walk: &event.Walk{Occasion: holders.OnGrowth}})
		p.emit(event.Event{Op: event.EndWalk, Walk: &event.Walk{Heap: &holders.Heap{Containers: containers}}})
	}
}

// hostGrowthOf returns the finding for 200 steps, in each of which resident memory grows by 4 MiB.
func hostGrowthOf(t *testing.T, isSampled bool, step func(p *program, i int)) findings.Finding {
	t.Helper()
	r := record(t, time.Minute, 1, func(p *program) {
		p.train(200, 1, func(i int) {
			p.resident(gib + 4*i*mib)
			step(p, i)
		})
	})
	r.Run.SamplesHost = isSampled
	all := findings.Find(r, findings.All)
	i := slices.IndexFunc(all, func(f findings.Finding) bool { return f.Kind == findings.HostGrowth })
	if i < 0 {
		t.Fatalf("there is no host_growth in %+v", all)
	}
	return all[i]
}

// hostAnswer has the MiB that each cause holds by the end.
type hostAnswer struct {
	Explained float64
	Causes    []hostCause
	Advice    string
}

type hostCause struct {
	Function, Holder string
	Share, MiB       float64
}

func hostAnswerOf(f *findings.Finding) hostAnswer {
	a := hostAnswer{Explained: *f.Evidence.ExplainedShare}
	for _, c := range f.HostCauses {
		cause := hostCause{Holder: c.Holder, Share: c.Share, MiB: float64(c.Bytes) / mib}
		if c.Stack != nil {
			cause.Function = c.Stack.Frames()[0].Function
		}
		a.Causes = append(a.Causes, cause)
	}
	for _, advice := range f.Advice {
		a.Advice = strings.TrimSpace(a.Advice + " " + advice.Code)
	}
	return a
}

func TestCausesOfHostGrowth(t *testing.T) {
	var temporary uint64
	var queue []uint64
	for name, c := range map[string]struct {
		step func(p *program, i int)
		want hostAnswer
	}{
		"two_lines_beside_loading_and_temporaries": {func(p *program, i int) {
			if i == 0 {
				p.malloc("load", 500*mib)
			}
			p.malloc("log", mib)
			p.malloc("keep", 2*mib)
			if i%2 == 0 {
				temporary = p.malloc("decode", 300*mib)
			} else {
				p.freeHost(temporary)
			}
		}, hostAnswer{0.75, []hostCause{{"keep", "", 0.5, 400}, {"log", "", 0.25, 200}}, "keep_less_on_host"}},

		"blocks_that_are_never_written": {func(p *program, _ int) {
			p.malloc("reserve", 12*mib)
			p.malloc("keep", 4*mib)
		}, hostAnswer{1, []hostCause{{"reserve", "", 0.75, 2400}, {"keep", "", 0.25, 800}}, "keep_less_on_host"}},

		"mostly_unexplained": {func(p *program, _ int) {
			p.malloc("keep", mib/2)
			p.malloc("noise", 40*kib)
		}, hostAnswer{0.135, []hostCause{{"keep", "", 0.125, 100}}, "trim_host_heap"}},

		"another_process": {func(p *program, i int) {
			if i == 0 {
				p.start("loader")
			}
			p.programs[1].malloc("keep", 4*mib)
		}, hostAnswer{0, nil, "trim_host_heap"}},

		"a_variable_beside_a_larger_one": {func(p *program, i int) {
			p.weigh(i, holders.Container{Path: "dataset", Bytes: 900 * mib}, holders.Container{Path: "history", Bytes: int64(i+1) * 3 * mib})
		}, hostAnswer{0.75, []hostCause{{"", "history", 0.75, 600}}, "keep_less_on_host"}},

		"a_variable_that_was_loaded_in_the_warm_up": {func(p *program, i int) {
			p.malloc("keep", 4*mib)
			p.weigh(i, holders.Container{Path: "dataset", Bytes: int64(min(i/20, 1) * (100 - i/20) * mib)})
		}, hostAnswer{1, []hostCause{{"keep", "", 1, 800}}, "keep_less_on_host"}},

		"a_variable_whose_path_changes": {func(p *program, i int) {
			path := []holders.Path{"dataset", "loader"}[i/100]
			p.weigh(i, holders.Container{Path: path, Bytes: 900 * mib}, holders.Container{Path: "history", Bytes: int64(i+1) * 3 * mib})
		}, hostAnswer{0.75, []hostCause{{"", "history", 0.75, 600}}, "keep_less_on_host"}},

		"a_line_that_reuses_what_another_frees": {func(p *program, i int) {
			for i == 0 && len(queue) < 200 {
				queue = append(queue, p.malloc("queue", 4*mib))
			}
			p.freeHost(queue[i])
			p.malloc("keep", 8*mib)
		}, hostAnswer{1, []hostCause{{"keep", "", 1, 1600}}, "keep_less_on_host"}},

		"a_summed_loss": {func(p *program, i int) {
			for _, op := range []string{"add", "mul", "add"} {
				p.stacks.Whole(p.stack(op)).Locations[0].File.Path = "/torch/lib/libtorch_cpu.so"
				p.malloc(op, mib)
			}
			p.malloc("log", mib/2)
			p.weigh(i, holders.Container{Path: "total", Nodes: int64(i+1) * 5000})
		}, hostAnswer{0.875, []hostCause{{"add", "total", 0.75, 600}, {"log", "", 0.125, 100}}, "detach_summed_loss"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := hostGrowthOf(t, true, c.step)
			if diff := cmp.Diff(c.want, hostAnswerOf(&f), cmpopts.EquateApprox(0.03, 0)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if isNamed := f.Stack != nil || len(f.Holders) > 0; isNamed != (len(c.want.Causes) > 0 && c.want.Causes[0].Share >= 0.25) {
				t.Errorf("the finding's own stack is %v, and its holders are %+v", f.Stack, f.Holders)
			}
		})
	}
}

func TestHostGrowthWithoutSamplesAsksForThem(t *testing.T) {
	f := hostGrowthOf(t, false, func(*program, int) {})
	if f.Evidence.ExplainedShare != nil || len(f.Advice) != 1 || !strings.Contains(f.Advice[0].Text, "run --host") {
		t.Errorf("the evidence is %+v, and the advice %+v", f.Evidence, f.Advice)
	}
}

func TestSampledHostGrowthMaySlowDown(t *testing.T) {
	r := record(t, time.Minute, 1, func(p *program) {
		p.alloc("weights", gib)
		p.loop(200, 1, func(i int) { p.resident(gib + (2*i+min(i, 125))*mib) })
	})
	r.Run.SamplesHost = true
	findingOfKind(t, findings.Find(r, findings.All), findings.HostGrowth)
}

func TestHeapThatGrowsInTwoStepsIsJudgedByItsSamples(t *testing.T) {
	for _, leaks := range []bool{false, true} {
		r := record(t, time.Minute, 1, func(p *program) {
			p.train(200, 1, func(i int) {
				if p.resident(gib + i/70*200*mib); leaks {
					p.malloc("keep", 2*mib)
				} else if i%70 == 0 {
					p.malloc("load", 200*mib)
				}
			})
		})
		r.Run.SamplesHost = true
		if all := findings.Find(r, findings.All); slices.ContainsFunc(all, func(f findings.Finding) bool { return f.Kind == findings.HostGrowth }) != leaks {
			t.Errorf("with a leak %v, the findings are %+v", leaks, all)
		}
	}
}

func TestPinnedCacheThatFillsIsNoHostGrowth(t *testing.T) {
	r := record(t, time.Minute, 1, func(p *program) {
		p.train(200, 1, func(i int) {
			p.allocAs(event.Origin{Space: event.PinnedSpace, Allocator: allocators.PyTorch, Arena: true}, "swap", 4*mib)
			p.resident(gib + 4*i*mib)
		})
	})
	for _, f := range findings.Find(r, findings.All) {
		if f.Kind == findings.HostGrowth && !f.Evidence.Pinned {
			t.Errorf("pinned memory is the cause, but the finding is %+v", f)
		}
	}
}
