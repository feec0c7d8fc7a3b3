package top

import (
	"fmt"
	"strings"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

type device struct{ host, index, uuid, migUUID string }

type deviceModel struct {
	name     string
	capacity int64 // 0 if not known
	reserved int64 // the driver's own share
}

type process event.Process

// site is one stack in one process on one device. It is the smallest unit that top shows.
type site struct {
	device  device
	process process
	stack   stackKey
}

func (s site) inAnyCategory() site {
	s.stack.category = ""
	return s
}

type holding struct {
	stack         *stack
	bytes, blocks int64
}

// reading is the memory of each site at one moment. It does not change once it is made.
type reading struct {
	// profile returns what the user can save.
	profile func() *pprof.Profile
	at      time.Time
	held    map[site]holding
	models  map[device]deviceModel
	// state says in a few words whether the run is still going.
	state           string
	warnings, notes []string
	// isFirst says that earlier readings were of another run.
	isFirst bool
	// endedAt has the end time of each process that is shown with the memory that it had before it ended.
	endedAt map[process]time.Time
}

// newReading takes a view of GPU memory.
func newReading(view query.View, all warnings.List, at time.Time) *reading {
	r := &reading{at: at, held: map[site]holding{}, profile: func() *pprof.Profile { return view.Profile(at, all) }}
	for _, w := range all {
		switch {
		case w.Code == warnings.NoEnd: // that is normal for a run that is being watched
		case w.Level == warnings.Note:
			r.notes = append(r.notes, text.Printable(w.Text()))
		default:
			r.warnings = append(r.warnings, text.Printable(w.String()))
		}
	}
	known := map[stackKey]*stack{}
	for _, e := range view {
		if e.InUse.Bytes == 0 {
			continue
		}
		key := stackKey{path: e.Path.KeyOfFrames(), category: e.Path.Category, state: e.State()}
		if e.HasAllocator() {
			key.allocator = e.Allocator.Label()
		}
		if known[key] == nil {
			known[key] = &stack{key, e.Path}
		}
		s := site{deviceOf(e.Process.Host, e.Device), process(*e.Process), key}
		r.held[s] = holding{known[key], r.held[s].bytes + e.InUse.Bytes, r.held[s].blocks + e.InUse.Objects}
	}
	return r
}

func deviceOf(host string, d *event.Device) device { return device{host, d.Label(), d.UUID, d.MIGUUID} }

func (p process) String() string {
	name := fmt.Sprint(p.PID, " ", p.Name)
	if p.Rank != "" {
		name += " rank " + p.Rank
	}
	if place := strings.Trim(p.Namespace+"/"+p.Pod+"/"+p.Container, "/"); place != "" {
		name += "  " + place
	}
	return text.Printable(name)
}
