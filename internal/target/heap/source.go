package heap

import (
	"cmp"
	"strings"

	"github.com/vramprof/vramprof/internal/target/pyobject"
)

// The kinds of node that no framework brings. The first three are groups of roots.
var (
	threadsKind, modulesKind, stacksKind = new(Kind), new(Kind), new(Kind)
	frameKind, memoryKind                = new(Kind), new(Kind)
)

// reference is an edge as it is read: with its name, and with an address for its target.
type reference struct {
	pyobject.Ref
	kind     *Kind // nil for a Python object
	cost     uint16
	strength strength
}

// facts is what a framework says about an object, besides its edges.
type facts struct {
	description *description
	// count is the reference count of a native object, or 0.
	count uint32
}

type description struct {
	dtype, shape string
	bytes        int64
}

// extent is what is known about a piece of GPU memory, besides its address.
type extent struct {
	bytes   int64
	ordinal int
}

// source is one reading of the process. It gives the edges of any node.
type source struct {
	objects     *pyobject.Reader
	interpreter *pyobject.Interpreter
	threads     []pyobject.Thread
	// mains has the dicts that are the globals of __main__. A runner such as pdb or IPython makes a second one.
	mains   []uint64
	extents map[uint64]extent

	frameworks []Framework
	// claims has an entry for each class that the frameworks were asked about. All readings share it.
	claims map[uint64]*Kind
	// claimed is a faster way to claims, by the type's index.
	claimed []claim

	// These belong to the node that is being read.
	receive func(*reference) bool
	current reference
	visit   Visit
	facts   facts
	inMain  bool
	scanned func(pyobject.Ref) bool

	failure error
}

type claim struct {
	kind  *Kind
	known bool
}

func newSource(process Process, frameworks []Framework, claims map[uint64]*Kind) (*source, error) {
	objects := pyobject.New(process.Memory, process.Python.Layout)
	interpreter, err := objects.Interpreter(process.Python.Runtime)
	if err != nil {
		return nil, err
	}
	s := &source{
		objects: objects, interpreter: interpreter, threads: interpreter.Threads(),
		extents: map[uint64]extent{}, frameworks: frameworks, claims: claims,
	}
	s.scanned = s.python
	s.findMains()
	return s, nil
}

// claim returns the kind that a framework gives to a class, or nil.
func (s *source) claim(t *pyobject.Type) *Kind {
	for len(s.claimed) <= t.Index {
		s.claimed = append(s.claimed, claim{})
	}
	if c := s.claimed[t.Index]; c.known {
		return c.kind
	}
	kind, known := s.claims[t.Address]
	for _, f := range s.frameworks {
		if !known && kind == nil && f.Claim != nil {
			kind = f.Claim(t)
		}
	}
	s.claims[t.Address], s.claimed[t.Index] = kind, claim{kind, true}
	return kind
}

// read gives the references of a node to receive, until that returns false. They are valid during the call.
func (s *source) read(address uint64, kind *Kind, receive func(*reference) bool) facts {
	s.receive, s.facts, s.inMain = receive, facts{}, false
	s.visit = Visit{Address: address, Objects: s.objects, source: s}
	switch kind {
	case nil:
		s.object(address)
	case frameKind:
		s.objects.ScanFrame(address, s.scanned)
	case threadsKind:
		s.threadRoots()
	case modulesKind:
		s.moduleRoots()
	case stacksKind:
		s.stackRoots()
	default:
		if kind.Expand != nil {
			kind.Expand(&s.visit)
		}
	}
	return s.facts
}

func (s *source) emit(r reference) bool {
	if r.Target != 0 && s.receive != nil {
		if s.current = r; !s.receive(&s.current) {
			s.receive = nil
		}
	}
	return s.receive != nil
}

func (s *source) object(address uint64) {
	t := s.objects.TypeOf(address)
	if t == nil {
		return
	}
	if kind := s.claim(t); kind != nil {
		if kind.Expand != nil {
			kind.Expand(&s.visit)
		}
		for _, name := range kind.AttributeDicts {
			s.emit(reference{Ref: pyobject.Ref{Target: s.objects.Attr(address, name), Via: viaLayer, Name: name}, strength: borrowed})
		}
	}
	s.inMain = s.isMain(address)
	s.objects.Scan(address, s.scanned)
}

// python passes on a reference of a Python object or frame.
func (s *source) python(ref pyobject.Ref) bool {
	r := fromPython(ref, costs[ref.Via])
	if s.inMain && ref.Via == pyobject.Value && strings.HasPrefix(s.objects.Text(ref.Key), "_") {
		r.cost += privateGlobalCost
	}
	return s.emit(r)
}

func fromPython(ref pyobject.Ref, cost uint16) reference {
	r := reference{Ref: ref, cost: cost}
	if ref.Frame {
		r.kind = frameKind
	}
	if ref.Borrowed {
		r.strength = borrowed
	}
	return r
}

// framework passes on a reference that a framework has found.
func (s *source) framework(address uint64, kind *Kind, e Edge) {
	r := reference{Ref: pyobject.Ref{Target: address, Via: viaFramework, Name: e.Name}, kind: kind, cost: min(e.Cost, maxCost/2)}
	if e.Name == "" {
		r.Via = viaUnnamed
	}
	// Only the groups of roots have no address, and a pointer on a stack may be stale.
	if e.Weak || s.visit.Address == 0 {
		r.strength = weak
	} else if e.Shortcut {
		r.strength = borrowed
	}
	s.emit(r)
}

func (s *source) memory(address uint64, e extent) {
	if address == 0 || e.bytes <= 0 {
		return
	}
	if e.bytes > s.extents[address].bytes {
		s.extents[address] = e
	}
	s.framework(address, memoryKind, Edge{})
}

func (s *source) fail(err error) { s.failure = cmp.Or(s.failure, err) }
