package recording

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// A reader spends on a file about freeBytes, and maxExpansion times its size.
// The writer keeps to that, so only a forged file is refused.
const (
	freeBytes    = 16 << 20
	maxExpansion = 1024
)

var errExpands = errors.New("it unpacks to far more than a recording of its size can")

// budget is what the chunks so far have taken in the file, and in memory.
type budget struct{ read, spent int64 }

func (a *budget) total() int64 { return freeBytes + maxExpansion*a.read }

// unpack returns a chunk's CBOR, if there is memory to decode it.
func (a *budget) unpack(payload []byte) ([]byte, error) {
	a.read += int64(len(payload))
	var frame zstd.Header
	if err := frame.Decode(payload); err != nil {
		return nil, err
	}
	if frame.FrameContentSize > uint64(min(a.total()-a.spent, maxChunkBytes)) {
		return nil, errExpands
	}
	const unstated = 1024 // only a shorter frame leaves its size out
	plain, err := decompressor().DecodeAll(payload, make([]byte, 0, max(frame.FrameContentSize, unstated)))
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errExpands
	} else if err != nil {
		return nil, err
	}
	if a.spent += weight(plain); a.spent > a.total() {
		return nil, errExpands
	}
	return plain, nil
}

// coversPeaks is asked before each device's peaks get an amount for each account.
func (a *budget) coversPeaks(devices, accounts int) bool {
	const amountsBytes, anyMachine = 32, 16
	return int64(devices-anyMachine)*int64(accounts)*amountsBytes <= a.total()
}

// weight estimates the memory that some CBOR takes once it is decoded. One byte
// can stand for a whole struct, and the decoder makes a list before it fills it.
func weight(plain []byte) int64 {
	const (
		integer, byteString, text, array = 0, 2, 3, 4
		structBytes, numberBytes         = 128, 16
		tooMuch                          = 1 << 40
	)
	total := int64(len(plain))
	for len(plain) > 0 {
		major, count := plain[0]>>5, uint64(plain[0]&31)
		plain = plain[1:]
		if count > 27 {
			return tooMuch // a list that does not state its length
		}
		if count >= 24 {
			width := min(1<<(count-24), len(plain))
			var word [8]byte
			copy(word[8-width:], plain)
			count, plain = binary.BigEndian.Uint64(word[:]), plain[width:]
		}
		// The decoder refuses a count that the rest could not hold.
		switch count = min(count, uint64(len(plain))); {
		case major == byteString || major == text:
			plain = plain[count:]
		case major == array && count > 0 && count <= maxDepth && plain[0]>>5 == integer:
			total += int64(count) * numberBytes
		case major == array:
			total += int64(count) * structBytes
		}
		if total > tooMuch {
			return tooMuch
		}
	}
	return total
}

// pad lengthens a chunk that has packed too well, with a frame that zstd skips.
func pad(payload []byte, weight int64) []byte {
	const skippable = 0x184d2a50
	missing := min(weight, maxChunkBytes*16)/maxExpansion + 1 - int64(len(payload))
	if missing <= 0 {
		return payload
	}
	payload = binary.LittleEndian.AppendUint32(payload, skippable)
	payload = binary.LittleEndian.AppendUint32(payload, uint32(missing))
	return append(payload, make([]byte, missing)...)
}

// These multiply with other things in a report. Each is well above what a run can write.
const (
	maxDevices = 1024
	maxDepth   = 2048    // locations in a stack
	maxInlined = 1024    // frames in a location
	maxLabels  = 16      // in a set
	maxMoves   = 1 << 20 // in all sequences
)

var errShape = errors.New("it has more devices, names or labels, or deeper stacks or paths, than a recording can")

func checkShape(c *chunk, earlierDevices int) error {
	if c.Names.isTooLarge() || earlierDevices+len(c.Devices) > maxDevices || c.State != nil && len(c.State.Devices) > maxDevices ||
		slices.ContainsFunc(c.LabelSets, func(pairs [][2]string) bool { return len(pairs) > maxLabels }) ||
		slices.ContainsFunc(c.Stacks, func(s stack) bool { return len(s.Locations) > maxDepth }) ||
		slices.ContainsFunc(c.Locations, func(l location) bool { return len(l.Frames) > maxInlined }) {
		return errShape
	}
	return nil
}
