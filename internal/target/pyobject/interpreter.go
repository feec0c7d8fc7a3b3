package pyobject

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Limits that no real program reaches.
const (
	maxInterpreters = 1 << 10
	maxThreads      = 1 << 14
	maxFrames       = 1 << 18 // of all threads
)

// Interpreter is the main interpreter of a process.
type Interpreter struct {
	// Modules is the dict sys.modules.
	Modules uint64

	reader  *Reader
	address uint64
}

// Interpreter finds the main interpreter from the address of _PyRuntime, and checks the layout against it.
// An error completes a sentence about the process.
func (r *Reader) Interpreter(runtime uint64) (*Interpreter, error) {
	address, ok := r.word(runtime + uint64(r.python.Interpreters))
	if !ok {
		return nil, fmt.Errorf("its memory cannot be read (%w)", cmp.Or(r.failure, io.ErrUnexpectedEOF))
	}
	for range maxInterpreters { // the main one is the oldest, and comes last
		if older := r.Word(address + uint64(r.python.NextInterpreter)); older != 0 {
			address = older
		}
	}
	sys := r.Word(address + r.layout.SysDict)
	if address == 0 || sys == 0 {
		return nil, errors.New("its Python has not started, or has shut down")
	}
	in := &Interpreter{Modules: r.Item(sys, "modules"), reader: r, address: address}
	if err := in.check(runtime); err != nil {
		return nil, fmt.Errorf("its build of Python 3.%d has a different memory layout from the official releases (%w)", r.python.Minor, err)
	}
	return in, nil
}

// check compares the layout with what the interpreter says about itself, and with objects that every Python has.
func (in *Interpreter) check(runtime uint64) error {
	r, l := in.reader, in.reader.layout
	for place, offset := range map[uint64]uint64{
		l.PublishedSysDict: l.SysDict, l.PublishedCollector: l.Collector,
		l.PublishedVariables: l.Variables, l.PublishedNames: l.Names,
	} {
		if place != 0 && r.Word(runtime+place) != offset {
			return errors.New("the offsets that it gives to debuggers differ")
		}
	}
	if !r.has(in.Modules, isDict) {
		return errors.New("sys.modules was not found")
	}
	// The import system is written in Python, and is always there.
	importer := r.Item(in.Modules, "_frozen_importlib")
	function, class := r.TypeOf(r.Attr(importer, "module_from_spec")), r.AsType(r.Attr(importer, "ModuleSpec"))
	if function == nil || class == nil {
		return errors.New("the attributes of modules were not found")
	}
	tuple, meta := r.TypeOf(r.Word(class.Address+typeOrder)), r.TypeOf(class.Address)
	if function.BasicSize != l.FunctionSize || meta == nil || meta.BasicSize != l.TypeSize || tuple == nil || tuple.BasicSize != l.TupleItems {
		return errors.New("its functions, classes or tuples have another size")
	}
	if spec := r.Attr(r.Item(in.Modules, "sys"), "__spec__"); r.TypeOf(spec) == class && r.Text(r.Attr(spec, "name")) != "sys" {
		return errors.New("the attributes of instances were not found")
	}
	for _, head := range in.lists() {
		if r.Word(head) < minAddress || r.Word(head+wordSize) < minAddress {
			return errors.New("the garbage collector's lists were not found")
		}
	}
	return nil
}

// lists returns the heads of the collector's lists, the oldest first.
func (in *Interpreter) lists() []uint64 {
	const generationSize = 24
	l := in.reader.layout
	young := in.address + l.Collector + l.Generations
	return []uint64{in.address + l.Collector + l.Frozen, young + 2*generationSize, young + generationSize, young}
}

// Collected reports the objects that the garbage collector knows. If yield returns false, the rest of that
// list is skipped. The result says whether all lists were read to their ends.
func (in *Interpreter) Collected(yield func(object uint64) bool) (whole bool) {
	const linksSize, flagBits = 16, 3
	r := in.reader
	whole = true
	for _, head := range in.lists() {
		// A list that changes can seem to go round for ever. Then it comes back to a marker, which moves
		// on at each power of two.
		var marker uint64
		for at, n := r.Word(head)&^flagBits, 1; at != head; at, n = r.Word(at)&^flagBits, n+1 {
			if at == marker || !r.spend() || !r.has(at+linksSize, isCollected) || !yield(at+linksSize) {
				whole = false
				break
			}
			if n&(n-1) == 0 {
				marker = at
			}
		}
	}
	return whole
}

// Thread is what the interpreter keeps for one thread.
type Thread struct {
	// Calls are the running functions, the outermost first.
	Calls []Call
	// Exceptions are those that are being raised or handled.
	Exceptions []uint64
	// Dict holds the thread's state for native code, and Context its context variables.
	Dict, Context uint64
}

// Call is a running function.
type Call struct {
	// Ref leads to the frame.
	Ref Ref
	// Position changes as the function runs.
	Code, Globals, Position uint64
}

// Threads returns the threads, the main one first.
func (in *Interpreter) Threads() (threads []Thread) {
	const nextThread, maxHandled = 8, 64
	r, l := in.reader, in.reader.layout
	seen := map[uint64]bool{0: true}
	for state := r.Word(in.address + uint64(r.python.Threads)); !seen[state] && len(threads) < maxThreads; state = r.Word(state + nextThread) {
		seen[state] = true
		t := Thread{Calls: r.calls(state, seen), Dict: r.Word(state + l.ThreadDict), Context: r.Word(state + l.ThreadContext)}
		t.Exceptions = []uint64{r.Word(state + l.Raised)}
		for item := r.Word(state + l.Handled); item != 0 && len(t.Exceptions) < maxHandled; item = r.Word(item + l.HandledPrevious) {
			t.Exceptions = append(t.Exceptions, r.Word(item+l.HandledValue))
		}
		threads = append(threads, t)
	}
	slices.Reverse(threads)
	return threads
}

func (r *Reader) calls(state uint64, seen map[uint64]bool) (calls []Call) {
	p := r.python
	if p.Minor == 11 || p.Minor == 12 {
		state = r.Word(state + uint64(p.CFrame))
	}
	for at := r.Word(state + uint64(p.Frame)); !seen[at] && len(seen) < maxFrames; at = r.Word(at + uint64(p.Caller)) {
		seen[at] = true
		if r.isMarker(at) {
			continue
		}
		if f, ok := r.readFrame(at); ok {
			calls = append(calls, Call{
				Ref:  Ref{Target: at, Via: Link, Frame: r.layout.FrameData != 0, Borrowed: true},
				Code: f.code, Globals: r.Word(at + r.layout.Globals), Position: r.Word(at + uint64(p.Instruction)),
			})
		}
	}
	slices.Reverse(calls)
	return calls
}

// Leftovers reports the pointers in the part of a call's value stack that Scan does not cover. Some are in
// use, and the others are left from earlier instructions.
func (r *Reader) Leftovers(call Call, yield func(uint64) bool) {
	if f, ok := r.readFrame(call.Ref.Target); ok && !f.exact {
		r.array(f.slots+f.used*wordSize, f.capacity-f.used, wordSize, yield)
	}
}
