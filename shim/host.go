package shim

// #include "channel.h"
import "C"

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/vramprof/vramprof/internal/binary/prologue"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// This file has what is particular to the hooks of host memory.

var _ [event.SampleBytes]struct{} = [C.HOST_SAMPLE_BYTES]struct{}{}

var hostRoles = map[calls.Op]C.u8{
	calls.HostAlloc: C.HOST_ALLOC, calls.HostAllocAround: C.HOST_ALLOC_AROUND, calls.HostNew: C.HOST_NEW, calls.HostFree: C.HOST_FREE,
	calls.HostMap: C.HOST_MAP, calls.HostUnmap: C.HOST_UNMAP, calls.HostRemap: C.HOST_REMAP,
	calls.NewCell: C.HOST_CELL, calls.NewObject: C.HOST_OBJECT, calls.Collect: C.HOST_COLLECT,
}

func writeHostHooks(rows *[C.MAX_HOOKS]C.struct_host_hook) {
	for i := range hooks.Table {
		hook := &hooks.Table[i]
		parameter := func(field calls.Field) C.u8 {
			if !hook.Has(field) {
				return C.NO_PARAMETER
			}
			return C.u8(hook.Operands[field].Param)
		}
		rows[i] = C.struct_host_hook{role: hostRoles[hook.Op], size: parameter(calls.Size), count: parameter(calls.Width), freed: parameter(calls.Handle)}
	}
}

// sampler is where a process keeps what the stubs of its hot functions test.
type sampler struct {
	filter uint64
	// countdown is an offset from the thread pointer.
	countdown int32
}

func (s sampler) shortcutOf(hook *calls.Hook) prologue.Shortcut {
	switch hook.Op {
	case calls.HostAlloc, calls.HostNew, calls.NewObject, calls.NewCell:
		return prologue.CountDown(hook.Operands[calls.Size].Param, s.countdown)
	case calls.HostFree:
		return prologue.Filter{Address: s.filter, Multiplier: C.SAMPLE_HASH, BucketBits: C.BUCKET_BITS, GroupBits: C.GROUP_BITS}.Misses()
	default:
		return nil
	}
}

func isOfHost(site hooks.Site) bool { return site.Hook().Library.IsHost() }

func frees(hook *calls.Hook) bool {
	return hook.Op == calls.HostFree || hook.Op == calls.HostUnmap || hook.Op == calls.Collect || hook.Has(calls.Handle)
}

func substituteOf(targets []target, hook *calls.Hook) int {
	return slices.IndexFunc(targets, func(t target) bool { return t.Hook().Symbol == hook.Substitute })
}

// distanceToSubstitute returns the bits above a hook's number, which say how many bytes away the stub of its substitute is.
func distanceToSubstitute(targets []target, i int) uint32 {
	if targets[i].Hook().Substitute == "" {
		return 0
	}
	return uint32((substituteOf(targets, targets[i].Hook()) - i) * prologue.StubBytes << 8)
}

// withWholeHeaps leaves a heap alone if some of its releases would not be seen, because those blocks would look like a leak.
func (s *skips) withWholeHeaps(targets []target) []target {
	all := slices.Clone(targets)
	return slices.DeleteFunc(targets, func(t target) bool {
		if hook := t.Hook(); hook.Substitute != "" && substituteOf(all, hook) < 0 {
			s.add(t.Site, fmt.Errorf("%s is not patched", hook.Substitute))
			return true
		}
		return s.lacksFree && isOfHost(t.Site)
	})
}

func (p *process) warnOfHost(m *space.Mapping, reason error) {
	p.Warn(p.startedAt, warnings.HostNotSampled.New("host memory from %s is missing or too low: %v", filepath.Base(m.Path), reason))
}
