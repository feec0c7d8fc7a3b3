package holders

import (
	"strconv"
	"strings"
)

// ShapeText writes a tensor's sizes as in 16x256x512. Size n is shown as * if bit n of varied is set.
func ShapeText(sizes []uint64, varied uint64) string {
	if len(sizes) == 0 {
		return "scalar"
	}
	parts := make([]string, len(sizes))
	for n, size := range sizes {
		if parts[n] = "*"; varied>>n&1 == 0 {
			parts[n] = strconv.FormatUint(size, 10)
		}
	}
	return strings.Join(parts, "x")
}
