package decode

import (
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
)

// These flags of an array are the same in the driver API and the runtime API.
const (
	arrayLayered  = 0x01
	arrayCubemap  = 0x04
	arraySparse   = 0x40
	arrayDeferred = 0x80
)

// sizeOf returns the bytes that a call asked for.
func sizeOf(c *wire.Call) (bytes uint64, known bool) {
	v := &c.Values
	switch c.Hook.Shape {
	case calls.Pitched:
		row, depth := v[calls.Size], uint64(1)
		if c.Result != 0 || v[calls.Width] == 0 {
			row = v[calls.Width] // no pitch was written
		}
		if c.Hook.Has(calls.Depth) {
			depth = v[calls.Depth]
		}
		return row * v[calls.Height] * depth, true
	case calls.DriverArray:
		bits, known := driverElementBits(v[calls.Format], v[calls.Channels])
		return arrayBytes(c, bits), known
	case calls.RuntimeArray:
		halves := func(word uint64) uint64 { return word>>32 + word&0xffffffff }
		return arrayBytes(c, halves(v[calls.Format])+halves(v[calls.Channels])), true
	default:
		return v[calls.Size], true
	}
}

// arrayBytes is an estimate: the driver's padding cannot be seen.
func arrayBytes(c *wire.Call, elementBits uint64) uint64 {
	v := &c.Values
	// Such an array is backed by handles, which are counted as they are created.
	if v[calls.Flags]&(arraySparse|arrayDeferred) != 0 {
		return 0
	}
	width, height, depth := v[calls.Width], max(v[calls.Height], 1), max(v[calls.Depth], 1)
	depthShrinks := v[calls.Flags]&(arrayLayered|arrayCubemap) == 0
	var elements uint64
	for range max(v[calls.Levels], 1) {
		elements += width * height * depth
		if width <= 1 && height == 1 && (depth == 1 || !depthShrinks) {
			break // CUDA clamps the number of levels
		}
		width, height = max(width/2, 1), max(height/2, 1)
		if depthShrinks {
			depth = max(depth/2, 1)
		}
	}
	return (elements*elementBits + 7) / 8
}

// The values of CUarray_format. Some give the bits of one channel, and the
// rest those of a whole element.
var (
	channelBits = map[uint64]uint64{
		0x01: 8, 0x02: 16, 0x03: 32, // unsigned
		0x08: 8, 0x09: 16, 0x0a: 32, // signed
		0x10: 16, 0x20: 32, // floating point
	}
	elementBits = map[uint64]uint64{
		0xc0: 8, 0xc1: 16, 0xc2: 32, 0xc3: 16, 0xc4: 32, 0xc5: 64, // unsigned normalised
		0xc6: 8, 0xc7: 16, 0xc8: 32, 0xc9: 16, 0xca: 32, 0xcb: 64, // signed normalised
		0x50: 32,                           // 10, 10, 10 and 2 bits
		0x91: 4, 0x92: 4, 0x97: 4, 0x98: 4, // BC1, BC4
		0x93: 8, 0x94: 8, 0x95: 8, 0x96: 8, 0x99: 8, 0x9a: 8, // BC2, BC3, BC5
		0x9b: 8, 0x9c: 8, 0x9d: 8, 0x9e: 8, // BC6H, BC7
		0xb0: 12, 0x9f: 24, 0xa1: 24, // NV12, P010, P016
	}
)

func driverElementBits(format, channels uint64) (bits uint64, known bool) {
	if bits, ok := channelBits[format]; ok {
		return bits * channels, true
	}
	if bits, ok := elementBits[format]; ok {
		return bits, true
	}
	return 8, false
}
