package pyobject

// Via is the way in which one object refers to another.
type Via uint8

// The ways. Key, Index and Name are those of Ref.
const (
	Element   Via = iota // of a list, tuple, set or deque
	Flat                 // an element of a NumPy array that has not exactly one dimension
	Value                // of a dict, for Key
	Key                  // of a dict
	Attribute            // named by the str Key, of an object that has no dict yet
	Field                // an attribute named Name
	AttrDict             // the object's __dict__
	Class                // the object's class
	Closure              // a function's tuple of cells; Key is its code
	Contents             // of a cell
	Cache                // the dict of an lru_cache
	PerThread            // the dict in which a threading.local has a dict for each thread
	Link                 // a step inside one thing, as from one entry of a traceback to the next
	Caller               // the frame that called a frame that has ended
	Local                // variable number Index of the code Key
	Temporary            // on the value stack of the code Key
	Globals              // of a function or frame, whose code is Key
	Locals               // the dict of a frame whose code is Key
	Handled              // the exception that a thread or generator is handling
	Internal             // a reference that Python code cannot name
	Guess                // a field of a native object that may point to an object, or to anything else

	// Vias is the number of ways.
	Vias
)

// Ref is a reference to an object or to a frame.
type Ref struct {
	Target uint64
	Via    Via
	// Frame says that the target is a frame that is not an object, for ScanFrame.
	Frame bool
	// Borrowed says that the target's reference count does not include this reference.
	Borrowed bool
	Index    uint32
	Key      uint64
	Name     string
}

// scanner reports references until its receiver has had enough.
type scanner struct {
	*Reader
	yield   func(Ref) bool
	stopped bool
}

func (s *scanner) emit(ref Ref) bool {
	if ref.Target != 0 && !s.stopped {
		s.stopped = !s.yield(ref)
	}
	return !s.stopped
}

// follow reports the pointer at an address.
func (s *scanner) follow(at uint64, via Via) { s.emit(Ref{Target: s.Word(at), Via: via}) }

func (s *scanner) field(at uint64, name string) {
	s.emit(Ref{Target: s.Word(at), Via: Field, Name: name})
}

// Scan reports what an object refers to, until yield returns false. It leaves out weak references, and may
// leave out strings and code. It must not be called again from yield.
func (r *Reader) Scan(object uint64, yield func(Ref) bool) {
	t := r.TypeOf(object)
	if t == nil {
		return
	}
	s, p := r.startScan(yield), t.plan()
	if dict, values := r.attributes(object, t); values != 0 {
		r.entries(r.Word(t.Address+r.layout.SharedKeys), values, func(name, value uint64) bool {
			return s.emit(Ref{Target: value, Via: Attribute, Key: name})
		})
	} else {
		s.emit(Ref{Target: dict, Via: AttrDict})
	}
	for _, m := range p.members {
		s.field(object+m.offset, m.name)
	}
	if t.flags&isHeapType != 0 {
		s.emit(Ref{Target: t.Address, Via: Class})
	}
	if p.shape != nil && p.shape.scan != nil {
		p.shape.scan(s, object)
	}
	for _, offset := range p.unknown {
		s.follow(object+offset, Guess)
	}
	if p.shape == nil && t.flags&isCollected != 0 && t.itemSize == wordSize {
		r.array(object+t.BasicSize, min(r.Word(object+objectSize), maxUnknown), wordSize, s.each(Guess))
	}
}

func (r *Reader) startScan(yield func(Ref) bool) *scanner {
	r.scanner = scanner{Reader: r, yield: yield}
	return &r.scanner
}

func (s *scanner) each(via Via) func(uint64) bool {
	return func(target uint64) bool { return s.emit(Ref{Target: target, Via: via}) }
}

func (s *scanner) class(object uint64) {
	s.field(object+typeBase, "__base__")
	s.field(object+typeBases, "__bases__")
	s.field(object+typeOrder, "__mro__")
}

func (s *scanner) function(object uint64) {
	code := s.Word(object + s.layout.FunctionCode)
	s.emit(Ref{Target: s.Word(object + s.layout.Closure), Via: Closure, Key: code})
	s.field(object+s.layout.Defaults, "__defaults__")
	s.field(object+s.layout.KeywordDefaults, "__kwdefaults__")
	s.emit(Ref{Target: s.Word(object + s.layout.FunctionGlobals), Via: Globals, Key: code})
}

func (s *scanner) builtin(object uint64) {
	const selfAt = 24
	s.field(object+selfAt, "__self__")
}

func (s *scanner) cell(object uint64) { s.follow(object+headerSize, Contents) }

func (s *scanner) cache(object uint64) {
	const cacheAt, functionAt = 72, 88
	if cache := s.Word(object + cacheAt); s.has(cache, isDict) {
		s.emit(Ref{Target: cache, Via: Cache})
		s.follow(object+functionAt, Internal)
	}
}

func (s *scanner) cacheEntry(object uint64) {
	const keyAt, resultAt = 40, 48
	s.follow(object+keyAt, Key)
	s.follow(object+resultAt, Link)
}

func (s *scanner) threadLocal(object uint64) {
	// The dicts follow the list of weak references, whose place differs between versions.
	if dicts := s.Word(object + s.Word(s.TypeOf(object).Address+typeWeakList) + wordSize); s.has(dicts, isDict) {
		s.emit(Ref{Target: dicts, Via: PerThread})
	}
}

func (s *scanner) exception(object uint64) {
	const argumentsAt = 24
	s.field(object+argumentsAt, "args")
	for i, name := range [...]string{"__traceback__", "__context__", "__cause__"} {
		s.field(object+s.layout.Traceback+uint64(i)*wordSize, name)
	}
}

func (s *scanner) traceback(object uint64) {
	const nextAt, frameAt = 16, 24
	s.follow(object+frameAt, Link)
	s.follow(object+nextAt, Link)
}
