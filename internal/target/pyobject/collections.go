package pyobject

import "math/bits"

func (s *scanner) sequence(object uint64) { s.Elements(object)(s.each(Element)) }

func (s *scanner) set(object uint64) {
	// The placeholder of a removed element is reported too. It refers to nothing.
	s.array(s.Word(object+setTable), s.Word(object+setMask)+1, 2*wordSize, s.each(Element))
}

func (s *scanner) dict(object uint64) { s.items(object, 1) }

// An OrderedDict has a second reference to each key, in the list that keeps their order.
func (s *scanner) orderedDict(object uint64) { s.items(object, 2) }

func (s *scanner) items(dict uint64, keyReferences int) {
	keys := s.Word(dict + dictKeys)
	if s.keyTable(keys).onlyStrings {
		keyReferences = 0
	}
	s.entries(keys, s.Word(dict+dictValues), func(key, value uint64) bool {
		for range keyReferences {
			s.emit(Ref{Target: key, Via: Key})
		}
		return s.emit(Ref{Target: value, Via: Value, Key: key})
	})
}

// A deque is a list of blocks. Each has a link, a fixed number of elements, and the link to the next.
func (s *scanner) deque(object uint64) {
	const firstBlockAt, firstIndexAt, blockLength = 24, 40, 64
	block, index, left := s.Word(object+firstBlockAt), s.Word(object+firstIndexAt), s.Word(object+objectSize)
	for block != 0 && index < blockLength && left > 0 && left < maxItems && !s.stopped && s.spend() {
		length := min(left, blockLength-index)
		s.array(block+(1+index)*wordSize, length, wordSize, s.each(Element))
		block, index, left = s.Word(block+(1+blockLength)*wordSize), 0, left-length
	}
}

// The fields of a NumPy array are the same in NumPy 1 and 2.
const (
	arrayData, arrayRank, arraySizes, arrayBase, arrayDType, arrayFlags = 16, 24, 32, 48, 56, 64

	dtypeKind     = 24
	arrayOwnsData = 1 << 2
	maxRank       = 64
)

func (r *Reader) holdsObjects(array uint64) bool {
	return r.Byte(r.Word(array+arrayDType)+dtypeKind) == 'O'
}

func (s *scanner) objectArray(object uint64) {
	s.field(object+arrayBase, "base")
	rank := uint64(uint32(s.Word(object + arrayRank)))
	if !s.holdsObjects(object) || s.Byte(object+arrayFlags)&arrayOwnsData == 0 || rank > maxRank {
		return
	}
	length := uint64(1)
	for i := range rank {
		var overflow uint64
		if overflow, length = bits.Mul64(length, s.Word(s.Word(object+arraySizes)+i*wordSize)); overflow != 0 {
			return
		}
	}
	via := Flat
	if rank == 1 {
		via = Element
	}
	s.array(s.Word(object+arrayData), length, wordSize, s.each(via))
}
