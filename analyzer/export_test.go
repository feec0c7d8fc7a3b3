package analyzer

// ForgetSnapshot makes the next snapshot reuse nothing.
func (a *Analyzer) ForgetSnapshot() { a.taken = nil }
