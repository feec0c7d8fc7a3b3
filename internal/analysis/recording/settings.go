package recording

import (
	"maps"
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

// settings replaces those that its process had before.
type settings struct {
	Process int         `cbor:"process"`
	Values  [][2]string `cbor:"values,omitempty"` // pairs of name and value
}

// addSettings goes through the processes in the order of their accounts, so that equal runs give equal files.
func (w *Writer) addSettings(u Update) {
	changed := map[*event.Process]bool{}
	for p, now := range u.Settings {
		var before allocators.Settings
		if n, known := w.processes[p]; known && n < len(w.echo.processes) {
			before = w.echo.Settings[w.echo.processes[n]]
		}
		if before == nil || !maps.Equal(now, before) {
			changed[p] = true
		}
	}
	for i := 0; i < len(u.Accounts) && len(changed) > 0; i++ {
		if p := u.Accounts[i].Process; changed[p] {
			delete(changed, p)
			pairs := convert(slices.Sorted(maps.Keys(u.Settings[p])), func(name string) [2]string { return [2]string{name, u.Settings[p][name]} })
			w.next.Settings = append(w.next.Settings, settings{w.process(p), pairs})
		}
	}
}

func (b *builder) addSettings(c *chunk) {
	for _, stored := range c.Settings {
		values := allocators.Settings{}
		for _, pair := range stored.Values {
			values.Set(pair[0], pair[1])
		}
		if b.Settings == nil {
			b.Settings = map[*event.Process]allocators.Settings{}
		}
		b.Settings[lookUp(b, b.processes, stored.Process)] = values
	}
}
