package calls

// NameWords is how many words of a range's name are read. That is as many values as a record has.
const NameWords = 8

var nvtxRows = []Hook{
	{Symbol: "nvtxRangePushA", Op: PushRange, Operands: func() (name Operands) {
		for i := range NameWords {
			name[i] = At(0, 8*i)
		}
		return name
	}()},
	{Symbol: "nvtxRangePop", Op: PopRange},
}
