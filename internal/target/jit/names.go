package jit

// Names holds a process's answers for the goroutine that reads its calls, which lags
// behind the process. The zero value knows nothing.
type Names struct {
	perf      *perfMap
	askAgain  func(address uint64)
	answers   map[uint64]Answer
	mayChange bool
	note      string
}

// Learn records the answer for an address, for the calls that follow.
func (n *Names) Learn(address uint64, a Answer) {
	n.answers[address] = a
	n.mayChange = n.mayChange || a.perfMatch != nil
	if a.juliaRegistersNothing {
		n.note = "code that Julia compiled at run time has no names; start Julia with " + JuliaVariable + "=1"
	}
}

// Note says, as a sentence for the user, why names are missing, or is "".
func (n *Names) Note() string { return n.note }

// Update must come before the addresses of a call are looked up. It reports whether
// names can change, in which case they are valid for this call only.
func (n *Names) Update() (mayChange bool) {
	if !n.mayChange {
		return false
	}
	n.perf.update()
	return true
}

// At returns the code at an address.
func (n *Names) At(address uint64) Code {
	a := n.answers[address]
	if a.perfMatch != nil && !n.perf.isCurrent(a.perfMatch) {
		// A perf map has no timestamps, so this call may be from the old code or the new.
		delete(n.answers, address)
		n.askAgain(address)
		return Code{}
	}
	return a.code
}

// Close releases the perf map, once the process's last call has been read.
func (n *Names) Close() { n.perf.close() }
