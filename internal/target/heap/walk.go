package heap

import (
	"context"
	"math"

	"github.com/vramprof/vramprof/internal/target/pyobject"
)

// budget bounds a walk. Numbers, strings and empty containers are not nodes.
type budget struct {
	nodes, edges uint32
	// objects bounds the Python objects that no framework claims, and width the references that are
	// followed from one of them.
	objects, width uint32
	// items bounds all that is read from containers.
	items int64
}

var (
	wholeHeap  = budget{nodes: 8_000_000, edges: 32_000_000, objects: math.MaxUint32, width: math.MaxUint32, items: 256_000_000}
	nearFrames = budget{nodes: 100_000, edges: 400_000, objects: 10_000, width: 512, items: 1_000_000}
)

// walker builds the graph.
type walker struct {
	*graph
	source     *source
	ctx        context.Context
	budget     budget
	framesOnly bool
	scale      *scale // nil unless containers are weighed

	agenda                   agenda
	threads, modules, stacks id
	memories                 []id
	guesses                  list[guess]

	// receiver is receive, made once. far says that the edge that it works on leads away from the program's data.
	receiver func(*reference) bool
	far      bool

	objects, width, work uint32
	// cut says that the budget or the time has run out, and listed that the collector's lists were read whole.
	cut, listed bool
}

// guess is an edge whose target is looked up after the walk. Reading what it points to could touch the
// memory of a device or of a file.
type guess struct {
	edge    uint32
	address uint64
}

func (w *walker) run() {
	w.source.objects.Limit(w.budget.items)
	w.agenda.breadthFirst, w.receiver = w.framesOnly, w.receive
	w.threads = w.addRoots(threadsKind)
	if w.framesOnly { // the frames get the budget first
		w.drain()
	} else {
		w.stacks = w.addRoots(stacksKind)
	}
	w.modules = w.addRoots(modulesKind)
	w.drain()
	if w.cut = w.cut || w.framesOnly; !w.cut {
		w.listed = w.source.interpreter.Collected(func(object uint64) bool {
			w.object(object)
			w.drain()
			return w.proceed()
		})
	}
	w.cut = w.cut || w.source.objects.Exhausted()
	w.count()
	w.markLayers()
}

func (w *walker) addRoots(kind *Kind) id {
	return w.native(0, kind)
}

// proceed reports whether the walk may go on.
func (w *walker) proceed() bool {
	const checkEvery = 256
	if w.work++; w.work%checkEvery == 0 && (w.ctx.Err() != nil || w.source.objects.Exhausted()) {
		w.cut = true
	}
	w.cut = w.cut || w.nodes.length >= w.budget.nodes || w.edges.length >= w.budget.edges || w.source.failure != nil
	return !w.cut
}

func (w *walker) drain() {
	for next := w.agenda.next(); next != 0 && w.proceed(); next = w.agenda.next() {
		n := w.nodes.at(next)
		n.first, w.width = w.edges.length, w.budget.width
		if n.kind != 0 {
			w.width = math.MaxUint32
		}
		if facts := w.source.read(n.address, w.kinds[n.kind], w.receiver); n.kind != 0 && facts.count != 0 {
			n.unexplained = asCount(facts.count)
		}
		if n.end = w.edges.length; w.scale != nil {
			w.weigh(next)
		}
	}
}

func asCount(references uint32) int32 { return int32(min(references, math.MaxInt32)) }

func (w *walker) receive(r *reference) bool {
	e := edge{cost: r.cost, via: r.Via, strength: r.strength}
	w.far = r.Via == pyobject.Globals
	switch {
	case w.framesOnly && (r.Via == pyobject.Class || r.Via == pyobject.Globals || r.Via == pyobject.Locals):
	case w.framesOnly && r.Via == viaModule:
		return false
	case r.Via == pyobject.Guess:
		const lowest = 1 << 16 // smaller numbers are not addresses
		if r.Target >= lowest && r.Target%8 == 0 {
			e.strength = dead
			w.guesses.add(guess{w.edges.add(e), r.Target})
		}
	case r.kind != nil:
		e.to = w.native(r.Target, r.kind)
	case r.strength != weak && r.Via != pyobject.Temporary || w.source.objects.IsAlive(r.Target):
		if e.to = w.object(r.Target); e.to == 0 && w.scale != nil && r.strength == counted {
			w.addLeaf(r.Target)
		}
	}
	if e.to != 0 {
		if w.nodes.at(e.to).module && r.Via != viaModule {
			e.cost += importCost
		}
		w.edges.add(e)
	}
	w.width--
	return w.proceed() && w.width > 0
}

func (w *walker) native(address uint64, kind *Kind) id {
	number := w.number(kind)
	if number == 0 {
		w.cut = true
		return 0
	}
	n := w.find(address, number)
	if n == 0 {
		n = w.insert(node{address: address, kind: number, unexplained: unknown})
		if kind == memoryKind {
			w.memories = append(w.memories, n)
		} else {
			w.agenda.add(n, false, 0)
		}
	}
	return n
}

// object returns the node of a Python object, or 0 if it needs none.
func (w *walker) object(address uint64) id {
	if n := w.find(address, 0); n != 0 {
		return n
	}
	objects := w.source.objects
	t := objects.TypeOf(address)
	if t == nil {
		return 0
	}
	kind := w.source.claim(t)
	if kind == nil {
		if t.IsLeaf(address) || w.objects >= w.budget.objects || w.framesOnly && (t.IsModule() || t.IsClass()) {
			return 0
		}
		w.objects++
	}
	count := objects.References(address)
	if count == 0 { // it is being freed
		return 0
	}
	n := w.insert(node{address: address, claim: w.number(kind), unexplained: asCount(count), module: t.IsModule(), plain: t.IsPlain()})
	w.agenda.add(n, w.far || t.IsModule() || t.IsClass(), objects.Len(address))
	return n
}

// count takes the edges off the reference counts. A guess is believed only if its target has a reference
// left for it, and for every other guess at the same target.
func (w *walker) count() {
	for i := range w.edges.length {
		if e := w.edges.at(i); e.strength == counted {
			w.explain(e.to)
		}
	}
	guessed := map[id]int32{}
	for i := range w.guesses.length {
		g := w.guesses.at(i)
		if to := w.find(g.address, 0); to != 0 {
			w.edges.at(g.edge).to = to
			guessed[to]++
		}
	}
	for to, count := range guessed {
		if count > w.nodes.at(to).unexplained {
			delete(guessed, to)
		}
	}
	for i := range w.guesses.length {
		if e := w.edges.at(w.guesses.at(i).edge); guessed[e.to] != 0 {
			e.strength = counted
			w.explain(e.to)
		}
	}
	w.guesses = list[guess]{}
}

func (w *walker) explain(to id) {
	if n := w.nodes.at(to); n.unexplained != unknown {
		n.unexplained--
	}
}

// markLayers marks the items of the AttributeDicts, and the native objects that are part of them.
func (w *walker) markLayers() {
	var pending []id
	mark := func(from id, via pyobject.Via) {
		for e := range w.edgesOf(from) {
			if n := w.nodes.at(e.to); e.via == via && e.holds() && !n.layered {
				n.layered = true
				pending = append(pending, e.to)
			}
		}
	}
	seen := map[id]bool{}
	for i := range w.edges.length {
		if e := w.edges.at(i); e.via == viaLayer && !seen[e.to] {
			seen[e.to] = true
			mark(e.to, pyobject.Value)
		}
	}
	for i := 0; i < len(pending); i++ {
		mark(pending[i], viaUnnamed)
	}
}
