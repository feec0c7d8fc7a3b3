package pyobject

// From 3.14, the low bits of a pointer in a frame say that it is borrowed, or that it is a number.
const tagBits, borrowedTag = 3, 1

// maxSlots is more variables and temporary values than a real frame has.
const maxSlots = 1 << 16

// frame is the state of one call.
type frame struct {
	code uint64
	// The slots hold the variables, and then a stack of temporary values.
	slots, variables, capacity uint64
	// used is the number of slots that are known to be valid. While a frame runs, the height of its stack
	// may be only in a register.
	used  uint64
	exact bool
}

func (r *Reader) isCode(object uint64) bool {
	t := r.TypeOf(object)
	return t != nil && t.plan().native == "code"
}

func (r *Reader) readFrame(address uint64) (f frame, ok bool) {
	l, minor := r.layout, r.python.Minor
	f.code, f.slots = r.CodeOf(address), address+l.Variables
	if !r.isCode(f.code) {
		return f, false
	}
	f.variables = uint64(r.variableCount(f.code))
	f.capacity = f.variables + uint64(uint32(r.Word(f.code+l.StackSize)))
	switch top := r.Word(address + l.StackTop); {
	case minor == 9 || minor >= 14:
		f.used = (top - f.slots) / wordSize
	case minor == 10:
		f.used = f.variables + uint64(uint32(top))
	default:
		f.used = uint64(uint32(top))
	}
	if f.exact = f.used <= f.capacity; !f.exact {
		f.used = f.variables
	}
	return f, f.capacity <= maxSlots
}

// nameTuples returns the tuples that name a code object's variables, in the order of their slots.
func (r *Reader) nameTuples(code uint64) (tuples [3]uint64) {
	for i, offset := range [...]uint64{r.layout.Names, r.layout.CellNames, r.layout.FreeNames} {
		if offset != 0 {
			tuples[i] = r.Word(code + offset)
		}
	}
	return tuples
}

func (r *Reader) variableCount(code uint64) (count int) {
	for _, names := range r.nameTuples(code) {
		count += r.Len(names)
	}
	return count
}

// isMarker reports whether a frame only marks a call from C. From 3.12, its owner shows that.
func (r *Reader) isMarker(frame uint64) bool {
	const firstMarkerOwner = 3
	return r.python.Minor >= 12 && r.Byte(frame+uint64(r.python.Entry)) >= firstMarkerOwner
}

// ScanFrame is Scan for the target of a Ref that is marked as a frame.
func (r *Reader) ScanFrame(address uint64, yield func(Ref) bool) { r.startScan(yield).frame(address) }

func (s *scanner) frame(address uint64) {
	f, ok := s.readFrame(address)
	if !ok {
		return
	}
	for i := range f.used {
		if i < f.variables {
			s.slot(f.slots+i*wordSize, Ref{Via: Local, Key: f.code, Index: uint32(i)})
		} else {
			s.slot(f.slots+i*wordSize, Ref{Via: Temporary, Key: f.code})
		}
	}
	l, hasObject := s.layout, s.layout.FrameData != 0
	s.emit(Ref{Target: s.Word(address + l.Locals), Via: Locals, Key: f.code})
	s.emit(Ref{Target: s.Word(address + l.Globals), Via: Globals, Key: f.code, Borrowed: hasObject})
	if hasObject {
		s.slot(address+l.FrameFunction, Ref{Via: Internal})
		s.follow(address+l.FrameObject, Internal)
	}
}

func (s *scanner) slot(at uint64, ref Ref) {
	if word := s.Word(at); word&tagBits <= borrowedTag && s.spend() {
		ref.Target, ref.Borrowed = word&^tagBits, word&borrowedTag != 0
		s.emit(ref)
	}
}

func (s *scanner) frameObject(object uint64) {
	s.follow(object+s.layout.FrameBack, Caller)
	if s.layout.FrameData == 0 {
		s.frame(object)
	} else {
		s.emit(Ref{Target: s.Word(object + s.layout.FrameData), Via: Link, Frame: true})
	}
}

func (s *scanner) generator(object uint64) {
	l := s.layout
	s.follow(object+l.GeneratorHandled+l.HandledValue, Handled)
	if l.FrameData == 0 {
		s.follow(object+l.GeneratorFrame, Link)
	} else if int8(s.Byte(object+l.GeneratorState)) < int8(l.FrameCleared) {
		s.emit(Ref{Target: object + l.GeneratorFrame, Via: Link, Frame: true})
	}
}

// FunctionName returns the name of a code object. From 3.11 that includes its class.
func (r *Reader) FunctionName(code uint64) string {
	return r.Text(r.Word(code + uint64(r.python.ShownName())))
}

// FileName returns the file that a code object comes from.
func (r *Reader) FileName(code uint64) string { return r.Text(r.Word(code + uint64(r.python.File))) }

// VariableName returns the name of a code object's variable. A negative index counts from the end, where
// the variables of a closure are.
func (r *Reader) VariableName(code uint64, index int) string {
	if index < 0 {
		index += r.variableCount(code)
	}
	for _, names := range r.nameTuples(code) {
		if index >= 0 && index < r.Len(names) {
			return r.Text(r.Word(names + r.layout.TupleItems + uint64(index)*wordSize))
		}
		index -= r.Len(names)
	}
	return ""
}
