package findings

import (
	"regexp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Leftovers is the verdict on the GPU memory of one test.
type Leftovers struct {
	// Peak is the most that the test had in use, without what libraries have set up for good.
	Peak int64
	// Blamed is the memory that it has left behind, and Holders is what holds that.
	Blamed  query.View
	Holders []query.Holder
	// IsWalked says that the Python heap was read.
	IsWalked bool
	Excused  []Excused
	// Doubt says why the figures cannot be trusted. Nothing is blamed then.
	Doubt string
}

// Excused is memory that a test has left, and for which it is not blamed.
type Excused struct {
	Reason string
	Bytes  int64
}

// leftBlocks is some blocks of one stack and one holder.
type leftBlocks struct {
	*query.Entry
	whole stacks.Whole
	path  holders.Path
	own   []string
}

// leftoverExcuses has the reasons why a test is not blamed for memory. The first that applies counts.
var leftoverExcuses = []struct {
	reason  string
	applies func(*leftBlocks) bool
	// isOneOff keeps the memory out of the peak, because only the test that happens to run first would have it.
	isOneOff bool
}{
	{"workspaces and handles of libraries", (*leftBlocks).isWorkspace, true},
	{"held by fixtures of a wider scope", (*leftBlocks).isInFixture, false},
	{"caches of libraries", (*leftBlocks).isLibraryCache, true},
	{"held by a framework's native code, which may be a cache", func(l *leftBlocks) bool {
		return l.path == holders.Native && l.Allocator != allocators.CUDA
	}, true},
	{"garbage, which the collector will free", func(l *leftBlocks) bool { return l.path.Root() == holders.Garbage }, false},
	{"in use by a thread that is still running", func(l *leftBlocks) bool { return l.path == holders.Changed }, false},
}

var nvidiaLibrary = regexp.MustCompile(`/lib(cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|nccl|nvshmem)[^/]*\.so`)

// isWorkspace also takes what NVIDIA's libraries get straight from CUDA, such as the plans of cuFFT.
func (l *leftBlocks) isWorkspace() bool {
	return l.Path.Category == stacks.Workspace || l.Allocator == allocators.CUDA &&
		slices.ContainsFunc(l.whole.Locations, func(at *stacks.Location) bool { return at.File != nil && nvidiaLibrary.MatchString(at.File.Path) })
}

// isInFixture looks for the attributes in which pytest keeps a fixture's value, and its generator. By the time of
// the verdict, it has emptied those of the test's own fixtures.
func (l *leftBlocks) isInFixture() bool {
	return slices.ContainsFunc(l.path.Parts(), func(part string) bool { return part == ".cached_result" || part == "._finalizers" })
}

// isLibraryCache reports whether an installed package has both allocated the blocks and kept them. A hook is the user's
// code, although a library keeps it.
func (l *leftBlocks) isLibraryCache() bool {
	name, _, _ := strings.Cut(string(l.path.Root()), ".")
	if slices.Contains(l.own, name) || name == "_pytest" || strings.Contains(l.path.String(), "hook") {
		return false
	}
	return slices.ContainsFunc(l.whole.Locations, func(at *stacks.Location) bool {
		file := at.Frames[0].File
		return at.Language == stacks.Python && (strings.Contains(file, "-packages/"+name+"/") || strings.HasSuffix(file, "-packages/"+name+".py"))
	})
}

// JudgeLeftovers says what a test is to blame for. The job is the present state of the run, and may be nil if nothing is
// left. own has the names of the packages that are under test.
func JudgeLeftovers(j *query.Job, w *snapshot.Watched, own []string) (verdict Leftovers) {
	oneOff := make([]int64, len(w.Highs)+1) // by the high from which it was there
	if len(w.Left) > 0 {
		held := j.HoldersAt(query.LastWalk)
		for i, entries := range held.Of(w.Left) {
			for _, e := range entries {
				l := &leftBlocks{Entry: &e, whole: j.Stacks.Whole(e.Stack), own: own}
				if verdict.add(l) {
					oneOff[w.Left[i].Since] += e.InUse.Bytes
				}
			}
		}
		verdict.Holders, verdict.IsWalked = fromSelf(held.LargestOf(verdict.Blamed)), len(j.Censuses) > 0
	}
	// What is left only ever rises, so the peak without it is at one of the highs.
	var setUp int64
	for i, high := range w.Highs {
		setUp += oneOff[i]
		verdict.Peak = max(verdict.Peak, high-setUp)
	}
	switch {
	case w.IsLossy:
		return Leftovers{Doubt: "events were lost; use --source shim or --lossless"}
	case w.HidesPool:
		return Leftovers{Doubt: "vramprof cannot see the tensors of this build of the framework; see `vramprof doctor`"}
	}
	return verdict
}

// testInstance matches a path to the instance of a test's class, which pytest keeps until the end of the run.
var testInstance = regexp.MustCompile(`^(\{local |_pytest\.).*\._instance\b`)

// fromSelf writes the paths through a test's instance as the test itself would.
func fromSelf(all []query.Holder) []query.Holder {
	for i := range all {
		h := &all[i]
		if !testInstance.MatchString(h.Path) {
			continue
		}
		h.Path = testInstance.ReplaceAllString(h.Path, "self")
		h.Drops = slices.DeleteFunc(h.Drops, func(d query.Drop) bool { return !testInstance.MatchString(d.Path) })
		for k := range h.Drops {
			h.Drops[k].Path = testInstance.ReplaceAllString(h.Drops[k].Path, "self")
		}
	}
	return all
}

// add blames or excuses some blocks. It reports whether they are a one-off cost.
func (v *Leftovers) add(l *leftBlocks) (isOneOff bool) {
	if l.Holding != nil {
		l.path = l.Holding.Path
	}
	for _, excuse := range leftoverExcuses {
		if !excuse.applies(l) {
			continue
		}
		i := slices.IndexFunc(v.Excused, func(e Excused) bool { return e.Reason == excuse.reason })
		if i < 0 {
			i, v.Excused = len(v.Excused), append(v.Excused, Excused{Reason: excuse.reason})
		}
		v.Excused[i].Bytes += l.InUse.Bytes
		return excuse.isOneOff
	}
	v.Blamed = append(v.Blamed, *l.Entry)
	return false
}
