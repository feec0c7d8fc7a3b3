package decode

import (
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// This file turns the shim's samples of host memory into estimates.

var (
	fromMalloc = event.Labels{}.With("allocator", "malloc")
	fromMmap   = event.Labels{}.With("allocator", "mmap")
	fromJulia  = event.Labels{}.With("allocator", "julia")
)

// maxHostStacks leaves most of the table of stacks to GPU memory.
const maxHostStacks = 100_000

// hostSample is one allocation, which stands for weight allocations like it.
type hostSample struct {
	address, size uint64
	weight        float64
	stack         event.StackID
}

// hostState is what the decoder remembers of a process's samples.
type hostState struct {
	young    map[uint64]hostSample // Julia's objects before their first collection
	mappings []hostSample          // in order of address
}

func (p *process) sample(c *wire.Call, size uint64) hostSample {
	if p.seen[c.Digest] == nil {
		if p.hostStacks++; p.hostStacks > maxHostStacks {
			p.warn(warnings.HostNotSampled.New("host memory came from too many distinct stacks, so the later ones are not told apart"))
			c.Digest, c.Stack, c.Truncated = 0, nil, true
		}
	}
	chance := -math.Expm1(-float64(max(size, 1)) / event.SampleBytes)
	return hostSample{address: c.Values[calls.Address], size: size, weight: 1 / chance, stack: p.stack(c)}
}

func (p *process) emitSample(s hostSample, labels event.Labels) {
	p.emit(event.Event{
		Op: event.AllocHost, Address: s.address, Origin: event.Origin{Stack: s.stack, Labels: labels},
		Handle: uint64(math.Round(s.weight)), Total: uint64(s.weight * float64(s.size)),
	})
}

func (p *process) emitHostFree(address uint64) {
	p.emit(event.Event{Op: event.FreeHost, Address: address})
}

func (p *process) allocHost(_ *thread, c *wire.Call) {
	if c.Hook.Has(calls.Handle) && !c.Returned {
		p.emitHostFree(c.Values[calls.Handle])
		return
	}
	p.emitSample(p.sample(c, c.Values[calls.Size]*max(c.Values[calls.Width], 1)), fromMalloc)
}

func (p *process) freeHost(_ *thread, c *wire.Call) { p.emitHostFree(c.Values[calls.Address]) }

// newObject waits for a collection, because nearly all objects are garbage by then.
func (p *process) newObject(_ *thread, c *wire.Call) {
	const headerBytes, alignment = 8, 16
	s := p.sample(c, c.Values[calls.Size])
	if c.Hook.Op == calls.NewObject {
		s.size = roundUp(s.size+headerBytes, alignment)
	}
	if p.hostState.young == nil {
		p.hostState.young = map[uint64]hostSample{}
	}
	if len(p.hostState.young) < maxHandles {
		p.hostState.young[s.address] = s
	}
}

func (p *process) judgeObject(_ *thread, c *wire.Call) {
	address := c.Values[calls.Address]
	if s, isYoung := p.hostState.young[address]; !isYoung {
		p.emitHostFree(address)
	} else if delete(p.hostState.young, address); c.Values[calls.Flags] != 0 {
		p.emitSample(s, fromJulia)
	}
}

func roundUp(size, unit uint64) uint64 { return (size + unit - 1) / unit * unit }

func inPages(size uint64) uint64 { return roundUp(size, uint64(os.Getpagesize())) }

// mapHost also gets the calls that were not sampled, and only replace what was there. They have no stack.
func (p *process) mapHost(_ *thread, c *wire.Call) {
	p.cutMappings(c.Values[calls.Address], inPages(c.Values[calls.Size]))
	if len(c.Stack) == 0 && !c.Abbreviated {
		return
	}
	if s := p.sample(c, c.Values[calls.Size]); !p.isForAHeap(s.stack, c.Values[calls.Flags]) {
		s.size = inPages(s.size)
		p.addMapping(s)
	}
}

// isForAHeap reports whether a mapping is taken by an allocator, in order to hand it out. The code that makes a heap
// grow is seldom the one that fills it. Python's mmap module is part of some interpreters, and makes shared mappings.
func (p *process) isForAHeap(stack event.StackID, flags uint64) bool {
	for caller := range p.stacks.Native(stack) {
		sites, _ := caller.Sites()
		for _, s := range sites {
			if library := s.Hook().Library; library.IsHost() || library == calls.Driver || library == calls.Python && flags&unix.MAP_PRIVATE != 0 {
				return true
			}
		}
		break
	}
	return false
}

func (p *process) unmapHost(_ *thread, c *wire.Call) {
	p.cutMappings(c.Values[calls.Address], inPages(c.Values[calls.Size]))
}

func (p *process) remapHost(_ *thread, c *wire.Call) {
	old := p.cutMappings(c.Values[calls.Handle], inPages(c.Values[calls.Height]))
	address, size := c.Values[calls.Address], inPages(c.Values[calls.Size])
	if p.cutMappings(address, size); len(old) > 0 {
		p.addMapping(hostSample{address, size, old[0].weight, old[0].stack})
	}
}

// mappingAfter returns the position of the first mapping that ends after an address.
func (p *process) mappingAfter(address uint64) int {
	i, _ := slices.BinarySearchFunc(p.hostState.mappings, address, func(s hostSample, address uint64) int {
		if s.address+s.size <= address {
			return -1
		}
		return 1
	})
	return i
}

func (p *process) addMapping(s hostSample) {
	if len(p.hostState.mappings) < maxHandles {
		p.hostState.mappings = slices.Insert(p.hostState.mappings, p.mappingAfter(s.address), s)
		p.emitSample(s, fromMmap)
	}
}

// cutMappings takes a range of addresses out of the mappings, and returns those that it has touched.
func (p *process) cutMappings(address, size uint64) (touched []hostSample) {
	h, end := &p.hostState, address+size
	first := p.mappingAfter(address)
	for i := first; size > 0 && i < len(h.mappings) && h.mappings[i].address < end; i++ {
		touched = append(touched, h.mappings[i])
	}
	h.mappings = slices.Delete(h.mappings, first, first+len(touched))
	for _, s := range touched {
		if p.emitHostFree(s.address); s.address < address {
			p.addMapping(hostSample{s.address, address - s.address, s.weight, s.stack})
		}
		if s.address+s.size > end {
			p.addMapping(hostSample{end, s.address + s.size - end, s.weight, s.stack})
		}
	}
	return touched
}
