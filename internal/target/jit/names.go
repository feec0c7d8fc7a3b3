package jit

// Names holds a process's answers for the goroutine that reads its calls, which
// runs behind the process. A nil Names knows nothing.
type Names struct {
	perf     *perfMap
	askAgain func(address uint64)
	answers  map[uint64]Answer
	volatile bool
	note     string
}

// Learn records the answer for an address, for the calls that follow.
func (n *Names) Learn(address uint64, a Answer) {
	n.answers[address] = a
	n.volatile = n.volatile || a.claim != nil
	if a.silentJulia {
		n.note = "code that Julia compiled at run time has no names; start Julia with " + JuliaVariable + "=1"
	}
}

// Note says, as a sentence for the user, why names are missing, or is "".
func (n *Names) Note() string {
	if n == nil {
		return ""
	}
	return n.note
}

// Update must come before the addresses of a call are looked up. It reports
// whether names can change, in which case they are good for this call only.
func (n *Names) Update() (volatile bool) {
	if n == nil || !n.volatile {
		return false
	}
	n.perf.update()
	return true
}

// At returns the code at an address.
func (n *Names) At(address uint64) Code {
	if n == nil {
		return Code{}
	}
	a := n.answers[address]
	if a.claim != nil && !n.perf.upholds(a.claim) {
		// A perf map has no times, so this call may be from the old code or the new.
		delete(n.answers, address)
		n.askAgain(address)
		return Code{}
	}
	return a.code
}

// Close releases the perf map, once the process's last call has been read.
func (n *Names) Close() { n.perf.close() }
