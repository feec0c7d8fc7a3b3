package decode

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// The limits of docs/limits.md. Tests lower them.
var (
	maxRunning = source.MaxProcesses
	maxEnded   = 100_000   // processes that have used a GPU, whose accounts stay
	maxHandles = 1_000_000 // threads, contexts, pools, streams and events of one process
	// maxSeenBytes limits the stack caches of all processes together. Above it, new stacks are only slower to
	// look up.
	maxSeenBytes = 512 << 20
)

const (
	maxUnknownDevices = 64
	maxContextDepth   = 256
	// A call adds a few handles at most, so they are counted only now and then.
	limitCheckInterval = 1024
)

// Exceed warns that limits have been exceeded. maxWarnings does not apply to these warnings, because there are
// few of them and verdicts depend on them.
func (d *Decoder) Exceed(reasons ...string) {
	for _, reason := range reasons {
		d.status.Warnings.Add(warnings.LimitReached.New("past a limit: %s", reason))
	}
}

// NoteLostLabels says that a limit has taken labels away. The numbers are still right.
func (d *Decoder) NoteLostLabels() {
	d.status.Warnings.Add(warnings.MissingFrames.New("some memory has no range, dtype, shape or module label, because there were too many combinations of labels and sizes"))
}

func (d *Decoder) exceed(most int, things, effect string) {
	d.Exceed(fmt.Sprintf("there were more than %s %s, and %s", humanize.Comma(int64(most)), things, effect))
}

func (d *Decoder) admitsProcess() bool {
	switch {
	case len(d.processes) >= maxRunning:
		d.exceed(maxRunning, "processes at once", "some are left out")
	case d.ended >= maxEnded:
		d.exceed(maxEnded, "processes that used a GPU and ended", "later ones are left out")
	default:
		return true
	}
	d.refused = true
	return false
}

// checkHandleLimit reports whether the process is still tracked.
func (p *process) checkHandleLimit() bool {
	if p.abandoned {
		p.untilLimitCheck = 0
		return false
	}
	handles := len(p.threads) + len(p.contexts) + len(p.primaries) + len(p.identified) + len(p.bfcPlaces) +
		len(p.pools) + len(p.defaultPools) + len(p.chosenPools) + len(p.streams) + len(p.capture.streams) + len(p.capture.events)
	if p.abandoned = handles > maxHandles; p.abandoned {
		p.exceed(maxHandles, "threads, contexts, pools and streams in one process", "its later calls are left out")
		return false
	}
	p.untilLimitCheck = limitCheckInterval
	return true
}
