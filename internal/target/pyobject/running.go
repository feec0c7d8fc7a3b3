package pyobject

import (
	"cmp"
	"slices"
)

// Variable is where the frames of one code object keep a variable. The zero value is nowhere.
type Variable struct {
	Offset uint16
	InCell bool
}

// Callers returns a running frame and those that led to it, up to a limit.
func (r *Reader) Callers(frame uint64, limit int) (frames []uint64) {
	for steps := 0; frame != 0 && len(frames) < limit && steps <= 2*limit; steps++ {
		if !r.isMarker(frame) {
			frames = append(frames, frame)
		}
		frame = r.Word(frame + uint64(r.python.Caller))
	}
	return frames
}

// CodeOf returns the code object that a frame runs.
func (r *Reader) CodeOf(frame uint64) uint64 {
	return r.Word(frame+uint64(r.python.Code)) &^ tagBits
}

// GlobalsOf returns the dict of a frame's global variables.
func (r *Reader) GlobalsOf(frame uint64) uint64 { return r.Word(frame + r.layout.Globals) }

// Value returns what a variable of a frame holds, or 0.
func (r *Reader) Value(frame uint64, v Variable) uint64 {
	if v.Offset == 0 {
		return 0
	}
	value := r.Word(frame+uint64(v.Offset)) &^ tagBits
	if v.InCell {
		return r.Word(value + headerSize)
	}
	return value
}

// variable returns a frame's variable by its position.
func (r *Reader) variable(frame uint64, index int) Variable {
	offset := r.layout.Variables + uint64(index)*wordSize
	if offset > 1<<16-1 {
		return Variable{}
	}
	t := r.TypeOf(r.Value(frame, Variable{Offset: uint16(offset)}))
	return Variable{uint16(offset), t != nil && t.Name == "cell"}
}

// Values returns what the variables of a running frame hold.
func (r *Reader) Values(frame uint64) (values []uint64) {
	for i, count := 0, r.variableCount(r.CodeOf(frame)); i < count && r.spend(); i++ {
		if value := r.Value(frame, r.variable(frame, i)); value != 0 {
			values = append(values, value)
		}
	}
	return values
}

// FirstArgument returns where a running frame has its first variable, which in a method is self.
func (r *Reader) FirstArgument(frame uint64) Variable {
	code := r.CodeOf(frame)
	names := r.Word(code + r.layout.Names)
	for first := range r.Elements(names) {
		// Before 3.11 an argument that an inner function uses is moved behind the other variables.
		if r.layout.CellNames != 0 {
			cells := slices.Collect(r.Elements(r.Word(code + r.layout.CellNames)))
			if i := slices.IndexFunc(cells, func(name uint64) bool { return r.Text(name) == r.Text(first) }); i >= 0 {
				return r.variable(frame, r.Len(names)+i)
			}
		}
		return r.variable(frame, 0)
	}
	return Variable{}
}

// ClassOfMethod returns the name of the class that defines the method that a frame runs, or "". It looks
// among the classes of the first argument for one that has this very code under the code's name.
func (r *Reader) ClassOfMethod(frame uint64) string {
	code, self := r.CodeOf(frame), r.Value(frame, r.FirstArgument(frame))
	// Names in source code are interned, so comparing their addresses is enough, and saves many reads.
	name := r.Word(code + uint64(r.python.Name))
	for _, class := range []*Type{r.AsType(self), r.TypeOf(self)} {
		if class == nil {
			continue
		}
		for _, base := range slices.Backward(class.Bases()) {
			if base.flags&isHeapType == 0 {
				continue
			}
			for key, value := range r.Items(base.dict()) {
				if key == name && r.wraps(value, code) {
					return base.ShortName()
				}
			}
		}
	}
	return ""
}

// wraps reports whether an object is a function with some code, or a decorator's wrapper around one.
func (r *Reader) wraps(object, code uint64) bool {
	const maxWrappers = 16
	for range maxWrappers {
		t := r.TypeOf(object)
		if t == nil {
			break
		}
		if t.Name == "function" && r.Word(object+r.layout.FunctionCode) == code {
			return true
		}
		object = cmp.Or(r.Attr(object, "__func__"), r.Attr(object, "fget"), r.Attr(object, "__wrapped__"))
	}
	return false
}
