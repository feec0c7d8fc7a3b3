package findings

import (
	"fmt"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
)

// The reasons why one request did not fit. The root cause says why the card was full.
const (
	causeCapacity      = "capacity"
	causeFragmentation = "fragmentation"
	causeOtherProcess  = "other_process"
)

// nearlyFull is the share of a card, as a divisor, that a process's own context
// and code may well take. So much memory of doubtful owner does not change the cause.
const nearlyFull = 10

// openQuestion says why the cause of a failure is not known, and what would settle it.
type openQuestion struct {
	reason string
	advice []Advice
}

// requestRule gives a cause, or else says why there is none.
type requestRule struct {
	when   func(*failure) bool
	cause  string
	reason func(*failure) string
	settle []remedy[*failure]
}

// requestRules is read from the top. If no row applies, the cause is capacity.
var requestRules = []requestRule{
	{when: (*failure).isFragmented, cause: causeFragmentation},
	{when: (*failure).fitsWithoutOthers, cause: causeOtherProcess},
	{
		when: func(f *failure) bool {
			return f.recording.Status.Attached && f.Allocator != allocators.CUDA && (f.split.Preexisting > 0 || f.split.Context == nil)
		},
		reason: says[*failure]("It cannot see how much is cached in the arenas from before the attach, so the cause may be capacity or fragmentation."),
		settle: attachRemedies,
	},
	{
		when: func(f *failure) bool { return f.ownerDecides() && f.split.UnknownOwner*nearlyFull > f.Capacity },
		reason: func(f *failure) string {
			return fmt.Sprintf("NVML does not list this process, so %s may be its own or another's.", quantity.Bytes(f.split.UnknownOwner))
		},
		settle: unseenRemedies,
	},
	{
		when:   func(f *failure) bool { return f.Capacity > 0 && f.needed <= f.roomAlone() && f.split.Free == nil },
		reason: says[*failure]("The program's own memory leaves room for the request, so something that vramprof cannot see took the rest."),
		settle: unseenRemedies,
	},
	{
		when: func(f *failure) bool {
			return f.HiddenPool && (f.split.Free == nil || f.request() <= f.split.Used+f.split.Cached+*f.split.Free)
		},
		reason: says[*failure]("The process has a pool that vramprof did not follow, and all of it counts as used, " +
			"so the cause may be capacity or fragmentation."),
		settle: remedies(remedy[*failure]{
			code: "compare_with_pool", text: says[*failure]("Compare the pool's size with the library's own count of bytes in use."),
		}),
	},
}

// contextRules name what has most of the card, since no call tells how much room a context needs.
var contextRules = []requestRule{
	{when: func(f *failure) bool { return f.Capacity > 0 && f.split.OthersForCertain > f.Capacity/2 }, cause: causeOtherProcess},
	{
		when:   func(f *failure) bool { return f.Capacity == 0 || f.split.Used+f.split.Cached <= f.Capacity/2 },
		reason: says[*failure]("It did not see what had most of the card."),
		settle: unseenRemedies,
	},
}

var attachRemedies = remedies(remedy[*failure]{
	code: "trace_from_start", text: says[*failure]("Start the program with `vramprof run`, so that vramprof sees all of its memory."),
})

var unseenRemedies = remedies(remedy[*failure]{
	code: "check_nvidia_smi", text: says[*failure]("Check nvidia-smi on the host for another process."),
})

var pinnedRemedies = remedies(remedy[*failure]{
	code: "pin_less_memory", text: says[*failure]("Pin less memory at one time: pinned.pb.gz shows what holds it. Also check `ulimit -l`."),
})

// requestCause says why the one request did not fit, or why that is not known.
func (f *failure) requestCause() (string, *openQuestion) {
	rules := requestRules
	if f.Size == 0 {
		rules = contextRules
	}
	for _, rule := range rules {
		switch {
		case !rule.when(f):
		case rule.cause != "":
			return rule.cause, nil
		default:
			return "", &openQuestion{rule.reason(f), advise(rule.settle, f)}
		}
	}
	return causeCapacity, nil
}

// usable is how much of the card a process can allocate if it is alone.
func (f *failure) usable() int64 { return f.Capacity - f.Reserved - orZero(f.split.Context) }

// roomAlone is how much more the process could certainly have had without other processes.
func (f *failure) roomAlone() int64 {
	s := f.split
	return f.usable() - s.Used - s.Cached - s.Preexisting + s.OwnManaged - s.UnknownOwner
}

func (f *failure) inOthers() int64 { return f.split.OthersForCertain - f.split.OthersManaged }

func (f *failure) fitsWithoutOthers() bool {
	switch others, room := f.inOthers(), f.roomAlone(); {
	case others <= 0 || hitOwnLimit(f.OOM):
		return false
	case f.Capacity == 0:
		return f.needed <= others
	default:
		return f.needed <= room && f.needed > room-others
	}
}

// ownerDecides reports whether the cause depends on whose some memory is. That happens where NVML does not list a process.
func (f *failure) ownerDecides() bool {
	doubtful, room := f.split.UnknownOwner, f.roomAlone()
	return f.Size > 0 && doubtful > 0 && f.needed <= room+doubtful && f.needed > room-f.inOthers()
}
