package top

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// row is the sum of some sites.
type row struct {
	key   any // a device, process or stackKey
	name  string
	stack *stack // of one of the sites
	query.Totals
	// growth is since the baseline.
	growth  int64
	history []int64
}

func (r *row) bytes() int64 { return r.history[len(r.history)-1] }

// sum groups the sites that pass a test, and returns the named rows in no order.
func (h *history) sum(keep func(site, *stack) bool, keyOf func(site) any, nameOf func(*row) string) []*row {
	rows := map[any]*row{}
	for where, s := range h.series {
		if !keep(where, s.stack) {
			continue
		}
		key := keyOf(where)
		r := rows[key]
		if r == nil {
			r = &row{key: key, stack: s.stack, history: make([]int64, len(h.times))}
			rows[key] = r
		}
		for i, bytes := range s.bytes {
			r.history[i] += bytes
		}
		now := s.bytes[len(s.bytes)-1]
		r.Add(where.stack.state, snapshot.Amount{Objects: s.blocks, Bytes: now})
		if query.CountsAsGrowth(where.stack.state) {
			r.growth += now - s.bytes[0]
		}
	}
	for _, r := range rows {
		r.name = nameOf(r)
	}
	return slices.Collect(maps.Values(rows))
}

// order is a way to sort rows, largest first and then by name.
type order struct {
	name string
	of   func(*row) int64
}

var (
	byName = order{"name", func(*row) int64 { return 0 }}
	orders = []order{{"bytes", (*row).bytes}, {"growth", func(r *row) int64 { return r.growth }}, {"blocks", func(r *row) int64 { return r.Used.Objects }}, byName}
)

func (o order) sort(rows []*row) []*row {
	slices.SortFunc(rows, func(a, b *row) int {
		if c := cmp.Or(cmp.Compare(o.of(b), o.of(a)), compareNames(a.name, b.name), cmp.Compare(b.bytes(), a.bytes())); c != 0 {
			return c
		}
		// Rows that look alike must not swap places at every update.
		return cmp.Compare(fmt.Sprint(a.key), fmt.Sprint(b.key))
	})
	return rows
}

// compareNames puts device or PID 9 before 10.
func compareNames(a, b string) int {
	digits := func(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }
	return cmp.Or(cmp.Compare(digits(a), digits(b)), cmp.Compare(a, b))
}

func (h *history) devices(models map[device]deviceModel) []*row {
	return byName.sort(h.sum(func(site, *stack) bool { return true }, func(s site) any { return s.device }, func(r *row) string {
		d := r.key.(device)
		name, model := d.index, models[d]
		if model.capacity > 0 {
			name += fmt.Sprintf(" %3.0f%% of %s", 100*float64(r.bytes())/float64(model.capacity), quantity.Bytes(model.capacity))
		}
		name = text.Printable(strings.TrimSpace(name + "  " + model.name))
		if model.reserved > 0 {
			name += ", " + quantity.Bytes(model.reserved) + " reserved by the driver"
		}
		return name
	}))
}

func (h *history) processes(keep func(site, *stack) bool, o order) []*row {
	return o.sort(h.sum(keep, func(s site) any { return s.process }, func(r *row) string { return r.key.(process).String() }))
}

func (h *history) stacks(keep func(site, *stack) bool, o order) []*row {
	return o.sort(h.sum(keep, func(s site) any { return s.stack }, func(r *row) string { return r.stack.title() }))
}
