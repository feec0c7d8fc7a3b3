package settings

import (
	"math"
	"strings"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/target/space"
)

// configLayout describes one of PyTorch's two classes for options. Versions add members at the start and in the
// middle, so everything is found from a member that is easy to recognize: the vector of roundup_power2_divisions.
// The threshold for garbage collection follows it.
type configLayout struct {
	// expandableAt is how far the flag for expandable segments is from the vector.
	expandableAt uint64
}

var cudaLayout, acceleratorLayout = configLayout{expandableAt: 40}, configLayout{expandableAt: 32}

const (
	wordSize       = 8
	divisionsBytes = 16 * wordSize
	thresholdAt    = 3 * wordSize
	// The vector is within so many bytes of the start, and the last list within so many of the flag.
	vectorWithin, listWithin = 6 * wordSize, 16 * wordSize
	maxListBytes             = 4096
)

func (l configLayout) read(w space.Words, object uint64) (torchState, bool) {
	for vector := object; object != 0 && vector < object+vectorWithin; vector += wordSize {
		first, threshold := w.At(vector), math.Float64frombits(w.At(vector+thresholdAt))
		flag := uint8(w.At(vector + l.expandableAt))
		if w.At(vector+wordSize)-first != divisionsBytes || w.At(vector+2*wordSize)-first != divisionsBytes ||
			!(threshold >= 0 && threshold < 1) || flag > 1 {
			continue
		}
		for offset := uint64(wordSize); offset <= listWithin; offset += wordSize {
			if list, isString := stringAt(w, vector+l.expandableAt+offset); isString {
				// A flag that contradicts the list is some other member.
				value, isListed := allocators.ParseOptions(list)[expandableSegments]
				return torchState{list, flag == 1}, !isListed || strings.EqualFold(value, "true") == (flag == 1)
			}
		}
	}
	return torchState{}, false
}

// stringAt returns the text of a std::string of libstdc++. Its length follows the pointer, or is in front of the
// text in the old ABI.
func stringAt(w space.Words, address uint64) (string, bool) {
	const localAt, oldLengthBefore = 2 * wordSize, 3 * wordSize
	text := w.At(address)
	if text == 0 {
		return "", false
	}
	length := w.At(address + wordSize)
	if text != address+localAt && (length == 0 || length > w.At(address+localAt)) {
		length = w.At(text - oldLengthBefore)
	}
	if length > maxListBytes {
		return "", false
	}
	bytes := make([]byte, length+1)
	_, err := w.ReadAt(bytes, int64(text))
	return string(bytes[:length]), err == nil && strings.IndexByte(string(bytes), 0) == int(length)
}
