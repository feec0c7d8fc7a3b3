package decode

import (
	"slices"
	"strconv"

	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// An arena of PyTorch serves only the requests of one stream in one pool. All hooks that tell which
// are on its slow path, so a tensor that comes from the cache costs nothing more.

// Beyond these numbers, arenas get no labels.
const (
	maxNamedStreams = 1024
	maxNamedPools   = 4096
	maxOpenPools    = 256
)

// arenaNames numbers a process's streams and private pools.
type arenaNames struct {
	streams map[stream]string
	pools   map[poolID]string
	open    []openPool // the latest last
	// lostTrack says that a pool may be open which is not in that list.
	lostTrack bool
}

type poolID [2]uint64

func poolOf(c *wire.Call) poolID { return poolID{c.Values[calls.Handle], c.Values[calls.Address]} }

// openPool is a private pool that takes requests: those of a graph's capture, or else those of the thread that opened it.
type openPool struct {
	id      poolID
	thread  *thread
	capture *stream // the one that began it
}

func (p *process) enterPool(t *thread, c *wire.Call) {
	if n := &p.arenas; len(n.open) < maxOpenPools {
		n.open = append(n.open, openPool{id: poolOf(c), thread: t})
	} else {
		n.lostTrack = true
	}
}

func (p *process) leavePool(_ *thread, c *wire.Call) {
	for i, pool := range slices.Backward(p.arenas.open) {
		if pool.id == poolOf(c) {
			p.arenas.open = slices.Delete(p.arenas.open, i, i+1)
			return
		}
	}
}

// bindPool takes the beginning of a capture. PyTorch opens the graph's pool just before.
func (n *arenaNames) bindPool(t *thread, began stream) {
	for i, pool := range slices.Backward(n.open) {
		if pool.thread == t && pool.capture == nil {
			n.open[i].capture = &began
			return
		}
	}
}

func (p *process) growFor(t *thread, c *wire.Call) {
	t.growsFor = event.Labels{}
	if sites := p.frameworks[c.Hook.Library].sites; !hooks.Watches(sites, calls.EnterPool) || !hooks.Watches(sites, calls.LeavePool) {
		return
	}
	// A value that is no stream would show that this build has another layout.
	on := streamOf(t, c)
	if _, created := p.streams[on.handle]; c.Unreadable || on.handle > perThreadStream && !created {
		return
	}
	pool, known := p.poolFor(t, on)
	if name := p.arenas.nameOf(on); known && name != "" {
		if t.growsFor = t.growsFor.With(event.StreamLabel, name); pool != "" {
			t.growsFor = t.growsFor.With(event.PoolLabel, pool)
		}
	}
}

// poolFor names the private pool of a request. The name is empty for the ordinary pool.
func (p *process) poolFor(t *thread, on stream) (name string, known bool) {
	began, isCaptured := p.capture.streams[on]
	known = !isCaptured && !p.arenas.lostTrack
	for _, pool := range slices.Backward(p.arenas.open) {
		switch {
		case pool.capture != nil && isCaptured && *pool.capture == began:
			return p.arenas.poolName(pool.id, event.GraphPool)
		case pool.capture == nil && pool.thread == t:
			return p.arenas.poolName(pool.id, event.UserPool)
		case pool.capture == nil:
			known = false // in some versions, such a pool takes the requests of all threads
		}
	}
	return "", known
}

func (n *arenaNames) poolName(id poolID, kind string) (name string, known bool) {
	if n.pools == nil {
		n.pools = map[poolID]string{}
	}
	if n.pools[id] == "" && len(n.pools) < maxNamedPools {
		n.pools[id] = kind + strconv.Itoa(len(n.pools)+1)
	}
	return n.pools[id], n.pools[id] != ""
}

func (n *arenaNames) nameOf(on stream) string {
	if on.handle < perThreadStream {
		return "default"
	}
	if n.streams == nil {
		n.streams = map[stream]string{}
	}
	if n.streams[on] == "" && len(n.streams) < maxNamedStreams {
		n.streams[on] = strconv.Itoa(len(n.streams) + 1)
	}
	return n.streams[on]
}
