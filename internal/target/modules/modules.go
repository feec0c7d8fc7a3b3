// Package modules names the layer of a model that a thread is running: a module of PyTorch, or a layer of Keras.
package modules

import (
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/target/pyobject"
)

// Module is a place in a model. In one process, equal places are one pointer.
type Module struct {
	parent *Module
	depth  int
	path   string
	labels event.Labels
	number uint32
}

// Labels returns the module's path and class. The module may be nil. PyTorch's outermost module has an
// empty path, and so only a class.
func (m *Module) Labels() event.Labels {
	if m == nil {
		return event.Labels{}
	}
	return m.labels
}

// Enclosing returns the innermost module that is or contains both, or nil.
func Enclosing(a, b *Module) *Module {
	for a != b && a != nil && b != nil {
		if a.depth < b.depth {
			a, b = b, a
		}
		a = a.parent
	}
	if a != b {
		return nil
	}
	return a
}

// framework is a library whose modules have names.
type framework struct {
	// Every call of a module passes through a function that these match, whose first argument it is.
	file, function *regexp.Regexp
	// locate returns the way from the outermost module to the innermost, given those that are running.
	locate func(n *Names, q *question) []step
}

var frameworks = []*framework{
	{regexp.MustCompile(`/torch/nn/modules/module\.py$`), regexp.MustCompile(`\b_wrapped_call_impl$`), (*Names).locateTorch},
	{regexp.MustCompile(`keras/(src/)?(layers/layer|engine/base_layer)\.py$`), regexp.MustCompile(`^(Layer\.)?__call__$`), locateKeras},
}

// step is a module, with its name in the one before.
type step struct {
	object uint64
	name   string
}

// The limits for one process.
const (
	maxModules = 1 << 17
	maxFrames  = 256
	// Searches that bring no new name may look at this many objects, and at some more for each second.
	// That is a few seconds of work, and then about 2% of the time.
	patience, patiencePerSecond = 500_000, 2000
)

// Names has the modules of one process. The zero value is ready. Learn and Name must not be called
// concurrently. Any goroutine may call the other methods.
type Names struct {
	calls  map[uint64]call // by code object
	trees  []*tree
	places map[place]*Module
	began  time.Time
	wasted int // objects
	gaveUp atomic.Bool

	mu      sync.Mutex
	modules []*Module // by number, minus one
}

type place struct {
	parent      *Module
	name, class string
}

// call is a function that runs a module.
type call struct {
	*framework
	self pyobject.Variable
}

// Learn takes a new code object with a frame that runs it. If that is the call of a module, it returns where
// such frames have the module.
func (n *Names) Learn(r *pyobject.Reader, frame, code uint64, function stacks.Frame) (self pyobject.Variable) {
	delete(n.calls, code)
	for _, f := range frameworks {
		if f.function.MatchString(function.Function) && f.file.MatchString(function.File) {
			if n.calls == nil {
				n.calls, n.began = map[uint64]call{}, time.Now()
			}
			self = r.FirstArgument(frame)
			n.calls[code] = call{f, self}
		}
	}
	return self
}

// Fact is a word of the process's memory.
type Fact struct {
	Address, Value uint64
	// MayBeFreed says that neither a running frame nor an earlier fact keeps this memory in use.
	MayBeFreed bool
}

// Answer names the module that a thread is running.
type Answer struct {
	Number uint32 // 0 if it has no name
	// The name is right for as long as the same modules are running and all Facts hold.
	Facts []Fact
	// OthersRenamed says that earlier answers are out of date, because their model is now a part of another.
	OthersRenamed bool
}

// question is the work on one Answer.
type question struct {
	*pyobject.Reader
	Answer
	frames  []uint64 // innermost first
	running []uint64 // the modules of one framework, innermost first
	// maySearch is false if only the models that are known may be used. searched counts the objects looked at.
	maySearch bool
	searched  int
	// moduleClasses says which classes are those of PyTorch's modules.
	moduleClasses map[*pyobject.Type]bool
}

// rely adds facts for the words at some addresses.
func (q *question) rely(addresses ...uint64) {
	for _, address := range addresses {
		q.Facts = append(q.Facts, Fact{Address: address, Value: q.Word(address)})
	}
}

// Name names the innermost module of a waiting thread, given its innermost frame.
func (n *Names) Name(r *pyobject.Reader, frame uint64) Answer {
	known := len(n.places)
	if known >= maxModules {
		n.gaveUp.Store(true)
		return Answer{}
	}
	r.Limit(maxItems)
	q := &question{Reader: r, frames: r.Callers(frame, maxFrames)}
	q.maySearch = float64(n.wasted) < patience+patiencePerSecond*time.Since(n.began).Seconds()
	var innermost *framework
	for _, frame := range q.frames {
		if c, isCall := n.calls[r.CodeOf(frame)]; isCall && (innermost == nil || innermost == c.framework) {
			innermost, q.running = c.framework, append(q.running, r.Value(frame, c.self))
		}
	}
	if innermost != nil {
		n.answer(q, innermost)
	}
	if len(n.places) == known {
		n.wasted += q.searched
	}
	if q.Number == 0 {
		q.Facts = nil
	}
	return q.Answer
}

func (n *Names) answer(q *question, f *framework) {
	way := f.locate(n, q)
	if len(way) == 0 || q.Exhausted() || slices.ContainsFunc(way, func(s step) bool { return q.TypeOf(s.object) == nil }) {
		return
	}
	var m *Module
	for _, s := range way {
		m = n.intern(place{m, s.name, q.TypeOf(s.object).ShortName()})
	}
	q.rely(q.ClassWords(way[len(way)-1].object)...)
	q.Number = m.number
}

func (n *Names) intern(p place) *Module {
	if m := n.places[p]; m != nil {
		return m
	}
	m := &Module{parent: p.parent, path: p.name, labels: event.Labels{}.With(event.ModuleClassLabel, p.class)}
	if p.parent != nil {
		m.depth = p.parent.depth + 1
		// A path does not repeat the name of the outermost module.
		if m.depth > 1 {
			m.path = p.parent.path + "." + p.name
		}
	}
	if m.path != "" {
		m.labels = m.labels.With(event.ModuleLabel, m.path)
	}
	if n.places == nil {
		n.places = map[place]*Module{}
	}
	n.places[p] = m
	n.mu.Lock()
	defer n.mu.Unlock()
	n.modules = append(n.modules, m)
	m.number = uint32(len(n.modules))
	return m
}

// Module returns the module with a number from an Answer, or nil.
func (n *Names) Module(number uint32) *Module {
	if number == 0 {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if int(number) > len(n.modules) {
		return nil
	}
	return n.modules[number-1]
}

// GaveUp reports whether a limit has left a module without its name.
func (n *Names) GaveUp() bool { return n.gaveUp.Load() }
