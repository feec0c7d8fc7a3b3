package query

import (
	"strings"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// Split is how a device's memory was divided. A part that is not known is nil.
type Split struct {
	Used           int64            `json:"used"`
	Categories     map[string]int64 `json:"categories"`
	Cached         int64            `json:"cached"`
	Preexisting    int64            `json:"preexisting"`
	Context        *int64           `json:"context"`
	OtherProcesses *int64           `json:"other_processes"`
	Reserved       *int64           `json:"reserved"`
	Free           *int64           `json:"free"`
	Capacity       *int64           `json:"capacity"`
	// UnknownOwner may belong to a traced process that NVML does not list, or to
	// another process. It is a part of OtherProcesses, if that is known.
	UnknownOwner int64 `json:"unknown_owner,omitempty"`

	// OwnManaged and OthersManaged are the managed parts of the above. Managed memory makes way for other allocations.
	OwnManaged    int64 `json:"-"`
	OthersManaged int64 `json:"-"`
	// OthersForCertain is OtherProcesses without what may be the process's own.
	OthersForCertain int64 `json:"-"`
}

// Split divides a device's memory. If a process is given, the other traced ones count as other processes.
func (v View) Split(device *event.Device, p *event.Process, o snapshot.Occupancy) *Split {
	s := &Split{Categories: map[string]int64{}, UnknownOwner: o.Doubtful}
	var own Totals
	var traced int64
	for i := range v {
		e, bytes, managed := &v[i], v[i].InUse.Bytes, &s.OwnManaged
		switch {
		case !e.OnDevice() || e.Device != device || bytes == 0:
			continue
		case p != nil && e.Process != p:
			traced, managed = traced+bytes, &s.OthersManaged
		default:
			if own.Add(e.State(), e.InUse); e.State() == snapshot.StateUsed {
				s.Categories[e.Path.Category] += bytes
			}
		}
		if e.Kind == event.Managed {
			*managed += bytes
		}
	}
	s.Used, s.Cached, s.Preexisting = own.Used.Bytes, own.Cached, own.Preexisting
	if own.Context > 0 {
		s.Context = &own.Context
	}
	if o.Others != snapshot.Unknown || traced > 0 {
		s.OtherProcesses = new(max(o.Others, 0) + traced)
	}
	if o.Capacity > 0 {
		s.Capacity = &o.Capacity
	}
	if o.Reserved > 0 {
		s.Reserved = &o.Reserved
	}
	s.OthersForCertain = max(o.Others, 0) + traced - o.Doubtful
	left := o.Capacity - o.Reserved - own.Bytes() - (max(o.Others, 0) + traced) + s.OwnManaged + s.OthersManaged
	switch s.Free = o.Free; {
	case s.Free != nil && o.Others == snapshot.Unknown:
		s.UnknownOwner = max(left-*s.Free, 0)
	case s.Free == nil && s.Capacity != nil && own.Context+s.Preexisting > 0 && o.Others != snapshot.Unknown:
		s.Free = new(max(left, 0))
	}
	return s
}

// String lists the parts.
func (s *Split) String() string {
	own := quantity.Bytes(s.Used) + " used"
	if s.Cached > 0 {
		own += ", " + quantity.Bytes(s.Cached) + " cached"
	}
	return s.after(own)
}

// after lists the other parts after some words for the memory that is used or cached.
func (s *Split) after(own string) string {
	parts := []string{own}
	if s.Preexisting > 0 {
		parts = append(parts, quantity.Bytes(s.Preexisting)+" from before the attach")
	}
	for _, part := range []struct {
		bytes *int64
		name  string
	}{
		{s.Context, "context and driver"},
		{&s.OthersForCertain, "in other processes"},
		{&s.UnknownOwner, "of unknown owner"},
		{s.Reserved, "reserved by the driver"},
		{s.Free, "free"},
	} {
		if part.bytes != nil && (*part.bytes > 0 || part.bytes == s.Free) {
			parts = append(parts, quantity.Bytes(*part.bytes)+" "+part.name)
		}
	}
	text := strings.Join(parts, ", ")
	if s.Capacity != nil {
		text += ", of " + quantity.Bytes(*s.Capacity)
	}
	return text
}
