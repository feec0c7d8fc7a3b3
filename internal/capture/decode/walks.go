package decode

import (
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/event"
)

// Identity returns the process that has a PID now, or nil.
func (d *Decoder) Identity(pid uint32) *event.Process {
	if p := d.processes[pid]; p != nil {
		return p.identity
	}
	return nil
}

// Walker returns what walks a process's Python heap, or nil.
func (d *Decoder) Walker(identity *event.Process) *source.Walker {
	if p := d.processes[identity.PID]; p != nil && p.identity == identity {
		return p.started.Walker
	}
	return nil
}

// Walk implements source.Sink.
func (d *Decoder) Walk(pid uint32, e event.Event) bool {
	p := d.processes[pid]
	if p == nil {
		return false
	}
	if e.Walk.Heap != nil && p.preexisting != nil {
		e.Walk.Devices = map[int]*event.Device{}
		for _, t := range e.Walk.Heap.Tensors {
			if _, known := e.Walk.Devices[t.Ordinal]; !known {
				e.Walk.Devices[t.Ordinal] = p.preexistingDevice(t.Ordinal)
			}
		}
	}
	p.emit(e)
	return true
}

// preexistingDevice returns the device of a tensor from before the attach, or nil. Unlike device, it makes up no
// unknown one, because the ordinal comes from a heap that is not trusted.
func (p *process) preexistingDevice(ordinal int) *event.Device {
	if p.preexisting.only != nil {
		return p.preexisting.only
	}
	if visible := p.inventory().Visible(p.env).Devices; ordinal >= 0 && ordinal < len(visible) && visible[ordinal] != nil {
		return p.device(ordinal)
	}
	return nil
}
