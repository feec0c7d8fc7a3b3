package findings

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// remainder is the history of what NVML reports for a process beyond its allocations.
type remainder struct {
	inTime, byWork []point
}

func (r *remainder) add(reading point, l query.Life) {
	r.inTime = append(r.inTime, reading)
	reading.x = float64(l.Allocations)
	r.byWork = append(r.byWork, reading)
}

// growth also judges by work done, since a loaded machine bends a line in time. It
// does not for a process that frees little, which is loading a model and its kernels.
func (r *remainder) growth(l *life) growth {
	g := growsOutside(r.inTime, l.Ended.Seconds())
	if g.verdict != growing && l.Frees > 0 && 2*l.Frees >= l.Allocations {
		g = growsOutside(r.byWork, float64(l.Allocations))
	}
	return g
}

func growsOutside(points []point, end float64) growth {
	if g, base := growsEvenly(points, end, linear); g.verdict == growing && g.gain.Bytes*outsideShare >= base {
		return g
	}
	return followsLine(points, end)
}

// A process that gets few readings shows few rises, each as large as the pause before it. They count
// if they lie on one line, and add up to more than the kernels that a program loads late.
const (
	sparseRises = 4
	sparseShare = 4 // of the figure, as a divisor
	offLine     = 0.15
)

func followsLine(points []point, end float64) growth {
	c := newCurve(points, end)
	span := end - points[0].x
	var corners []int
	for i := 1; i < len(points); i++ {
		if c.floor[i] > c.floor[i-1] && points[i].x > points[0].x+span/4 {
			corners = append(corners, i)
		}
	}
	if len(corners) <= sparseRises {
		return growth{}
	}
	first, last := corners[0], corners[len(corners)-1]
	gain, width := c.floor[last]-c.floor[first], points[last].x-points[first].x
	isOff := func(i int) bool {
		ahead := float64(c.floor[i]-c.floor[first])/float64(gain) - (points[i].x-points[first].x)/width
		return max(ahead, -ahead) > offLine
	}
	hasStopped := end-points[last].x > width/3
	if 2*width < span || hasStopped || gain*sparseShare < c.floor[first] || slices.ContainsFunc(corners, isOff) {
		return growth{}
	}
	return growth{verdict: growing, gain: snapshot.Amount{Bytes: gain}, steps: len(corners) - 1, from: points[first].time, until: points[last].time}
}

// ofRemainders finds growth that no allocation explains. If a known leak of objects explains it, that finding tells of it.
func ofRemainders(r *recording.Recording, t *timeline, known []Finding) (all []Finding) {
	if r.Status.Lost > 0 || r.Status.Warnings.Has(warnings.LimitReached) {
		return nil
	}
	for _, i := range slices.Sorted(maps.Keys(t.remainders)) {
		account := &r.Accounts[i]
		g := t.remainders[i].growth(t.lives[account.Process])
		if g.verdict != growing {
			continue
		}
		f := Finding{Kind: UnexplainedGrowth, Bytes: g.gain.Bytes, inDriver: g.gain.Bytes, Process: account.Process, Device: account.Device}
		// An IPC mapping takes no memory of its own.
		if k := slices.IndexFunc(known, func(k Finding) bool {
			return k.Kind == ObjectLeak && k.Process == f.Process && k.Device == f.Device && k.Evidence.Object != event.Mapping.String()
		}); k >= 0 {
			known[k].inDriver = f.Bytes
			known[k].What += fmt.Sprintf(" The driver's figure for this process grew by at least %s.", quantity.Bytes(f.Bytes))
			continue
		}
		f.What = fmt.Sprintf("The driver's figure for this process grew by %s%s, and no allocation explains it.", quantity.Bytes(f.Bytes), pace(&f.Evidence, g))
		f.Advice = advise(unexplainedRemedies, &f)
		all = append(all, f)
	}
	return all
}

var unexplainedRemedies = remedies(remedy[*Finding]{
	code: "reuse_driver_resources",
	text: says[*Finding]("Look for what each step creates or raises in the driver: streams, events, library handles, " +
		"a limit such as the stack size, or video buffers."),
})
