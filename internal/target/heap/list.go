package heap

// list is a slice that grows without being copied, which would double the memory of a large walk.
type list[T any] struct {
	chunks []*[chunkLength]T
	length uint32
}

const chunkLength = 1 << 12

func (l *list[T]) at(i uint32) *T { return &l.chunks[i/chunkLength][i%chunkLength] }

// add appends an element, and returns its index.
func (l *list[T]) add(element T) uint32 {
	if int(l.length/chunkLength) == len(l.chunks) {
		l.chunks = append(l.chunks, new([chunkLength]T))
	}
	*l.at(l.length) = element
	l.length++
	return l.length - 1
}
