package source

import (
	"maps"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/target/settings"
)

// allocatorSettings is what a Tracee knows of them.
type allocatorSettings struct {
	settings.Reader
	sent allocators.Settings
}

// readSettings tells the sink if the settings have changed. A process that has not started CUDA has none to tell.
func (t *Tracee) readSettings(order uint64) {
	if t.settings.IsEmpty() {
		return
	}
	env := t.environment()
	if env == nil {
		return
	}
	now := t.settings.Read(&Pages{From: t.Memory}, env)
	if t.initialised && (t.settings.sent == nil || !maps.Equal(now, t.settings.sent)) {
		t.settings.sent = now
		t.backlog.Add(order, func(s Sink) { s.Settings(t.PID, now) })
	}
}
