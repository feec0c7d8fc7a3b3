package unwind

// End returns where the stretch of code around a link-time address ends: a
// function, or a part of one that the compiler has set aside. It tells
// functions apart in a stripped file.
func (t *Table) End(address uint64) (end uint64, ok bool) {
	_, end, ok = t.fromCFI(address)
	return end, ok
}
