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
	Excused []Excused
	// Doubt says why some or all of the memory could not be judged.
	Doubt string
	// NeedsHolders says that the verdict depends on what holds some of the memory.
	NeedsHolders bool
}

// Excused is memory that a test has left, and for which it is not blamed.
type Excused struct {
	Reason string
	Bytes  int64
}

// Suite is what only pytest knows of a test's surroundings.
type Suite struct {
	// Own has the packages that are under test, which are no libraries even if they are installed.
	Own []string
	// Shared has the attributes of the test's instance, class and module that have their values from fixtures of a wider scope.
	Shared []string
}

// leftBlocks is some blocks of one stack and one holder.
type leftBlocks struct {
	Suite
	query.Entry
	whole stacks.Whole
	path  holders.Path
}

// leftoverExcuse is a reason why a test is not blamed for memory.
type leftoverExcuse struct {
	reason  string
	applies func(*leftBlocks) bool
	// isOneOff keeps the memory out of the peak, because only the test that happens to run first would have it.
	isOneOff bool
}

// The first that applies counts.
var leftoverExcuses = []leftoverExcuse{
	{"workspaces and handles of libraries", (*leftBlocks).isWorkspace, true},
	{"held by fixtures of a wider scope", (*leftBlocks).isInFixture, false},
	{"held by fixtures of a wider scope", (*leftBlocks).isShared, false},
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

// These match paths through pytest's own objects. It keeps a fixture's value and its generator until the fixture's
// teardown, and the instance of a test's class until the end of the run.
var (
	throughFixture    = regexp.MustCompile(`^(\{local |_pytest\.).*(?i:fixture).*\.(cached_result|_finalizers)\b`)
	throughInstance   = regexp.MustCompile(`^(\{local |_pytest\.).*\._instance\b`)
	throughParameters = regexp.MustCompile(`^(\{local |_pytest\.).*\.callspec\.params\['(\w+)'\]`)
	throughClass      = regexp.MustCompile(`^(\{local |_pytest\.).*\.parent\._obj\b`)
)

func (l *leftBlocks) isInFixture() bool { return throughFixture.MatchString(l.path.String()) }

// asInTest writes a path through the test's instance, class or parameters as the test itself would.
func asInTest(path string) string {
	path = throughParameters.ReplaceAllString(path, "{parameter $2}")
	return throughClass.ReplaceAllString(throughInstance.ReplaceAllString(path, "self"), "cls")
}

var leadingAttributes = regexp.MustCompile(`^[\pL\pN_.]+`)

// isShared reports whether a path goes straight to a shared attribute, with no container on the way.
func (l *leftBlocks) isShared() bool {
	names := strings.Split(leadingAttributes.FindString(asInTest(l.path.String())), ".")
	return slices.ContainsFunc(names[1:], func(name string) bool { return slices.Contains(l.Shared, name) })
}

// isLibraryCache reports whether an installed package has both allocated the blocks and kept them. A hook is the user's
// code, although a library keeps it.
func (l *leftBlocks) isLibraryCache() bool {
	name, _, _ := strings.Cut(string(l.path.Root()), ".")
	if slices.Contains(l.Own, name) || name == "_pytest" || strings.Contains(l.path.String(), "hook") {
		return false
	}
	return slices.ContainsFunc(l.whole.Locations, func(at *stacks.Location) bool {
		file := at.Frames[0].File
		return at.Language == stacks.Python && (strings.Contains(file, "-packages/"+name+"/") || strings.HasSuffix(file, "-packages/"+name+".py"))
	})
}

// JudgeLeftovers says what a test is to blame for.
func JudgeLeftovers(w *snapshot.Watched, names *stacks.Set, suite Suite) (verdict Leftovers) {
	switch {
	case w.IsLossy:
		return Leftovers{Doubt: "events were lost; use --source shim or --lossless"}
	case w.HidesPool:
		return Leftovers{Doubt: "vramprof cannot see the tensors of this build of the framework; see `vramprof doctor`"}
	}
	oneOff := make([]int64, len(w.Highs)+1) // by the high from which it was there
	for _, left := range w.Left {
		e := query.Entry{Sample: left.Sample, Path: names.Of(left.Origin), Holding: &left.Holding}
		if left.Holding.Category != "" {
			e.Path = names.As(e.Path, left.Holding.Category)
		}
		if verdict.add(&leftBlocks{suite, e, names.Whole(e.Stack), left.Holding.Path}) {
			oneOff[left.Since] += left.InUse.Bytes
		}
	}
	verdict.Holders = query.Holders{View: verdict.Blamed}.Largest()
	for i := range verdict.Holders {
		verdict.Holders[i].Path = asInTest(verdict.Holders[i].Path)
	}
	// What is left only ever rises, so the peak without it is at one of the highs.
	var setUp int64
	for i, high := range w.Highs {
		setUp += oneOff[i]
		verdict.Peak = max(verdict.Peak, high-setUp)
	}
	return verdict
}

// add blames or excuses some blocks. It reports whether they are a one-off cost.
func (v *Leftovers) add(l *leftBlocks) (isOneOff bool) {
	if at := slices.IndexFunc(leftoverExcuses, func(e leftoverExcuse) bool { return e.applies(l) }); at >= 0 {
		excuse := leftoverExcuses[at]
		i := slices.IndexFunc(v.Excused, func(e Excused) bool { return e.Reason == excuse.reason })
		if i < 0 {
			i, v.Excused = len(v.Excused), append(v.Excused, Excused{Reason: excuse.reason})
		}
		v.Excused[i].Bytes += l.InUse.Bytes
		return excuse.isOneOff
	}
	v.NeedsHolders = v.NeedsHolders || l.path == holders.Unread
	if l.path == holders.Unread && l.Allocator != allocators.CUDA {
		v.Doubt = "tensors were left, but the Python heap was not read, so vramprof cannot tell a leak from a fixture or a cache"
	} else {
		v.Blamed = append(v.Blamed, l.Entry)
	}
	return false
}
