package profile

import (
	"strconv"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// The size of a sample's blocks is its only label that is a number.
const sizeLabel, sizeUnit = "bytes", "bytes"

// labelSet has the labels that many samples share.
type labelSet struct {
	values  map[string]string
	hasSize bool
}

// labelKey is all that a labelSet depends on.
type labelKey struct {
	process      *event.Process
	origin       event.Origin
	category, op string
}

func labelKeyOf(s *snapshot.Sample, stack *stacks.Stack) labelKey {
	key := labelKey{s.Process, s.Origin, stack.Category, stack.Op}
	key.origin.Stack, key.origin.Pool = 0, 0
	return key
}

func (k labelKey) labelSet() *labelSet {
	s := snapshot.Sample{Process: k.process, Origin: k.origin}
	labels := map[string]string{
		"state": string(s.State()), "category": k.category, "op": k.op, "rank": s.Process.Rank,
		"device": s.Device.Label(), "gpu_uuid": s.Device.UUID, "mig_uuid": s.Device.MIGUUID,
		"host": s.Process.Host, "pid": strconv.Itoa(int(s.Process.PID)), "process": s.Process.Name,
		"container": s.Process.Container, "pod": s.Process.Pod, "namespace": s.Process.Namespace,
	}
	if s.HasAllocator() {
		labels["allocator"], labels["kind"] = s.Allocator.Label(), s.Kind.String()
	}
	if s.Space == event.ObjectSpace {
		labels["object"], labels["category"] = s.Class.String(), ""
	}
	if s.Space == event.HostSpace {
		labels["device"] = ""
	}
	for name, value := range s.Labels.All() {
		// The other outputs go by the sample's fields, so those win. Only a newer recording's kind is not among them.
		if _, isBuiltIn := labels[name]; !isBuiltIn || name == "kind" {
			labels[name] = value
		}
	}
	set := &labelSet{values: map[string]string{}, hasSize: s.Space != event.HostSpace && s.State() == snapshot.StateUsed}
	for name, value := range labels {
		if value != "" {
			set.values[text(name)] = text(value)
		}
	}
	return set
}
