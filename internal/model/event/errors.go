package event

import "fmt"

// ShuttingDown is the error of a call that comes after CUDA's exit handler.
const ShuttingDown = 4

// errorNames has the codes that allocations commonly fail with. They mean the
// same in the runtime and the driver.
var errorNames = map[uint32]string{
	1: "invalid value", 2: "out of memory", 3: "CUDA is not initialized", 4: "CUDA is shutting down",
	35: "the driver is missing or too old", 46: "the device is busy", 100: "no device", 101: "invalid device",
	201: "invalid context", 700: "an earlier illegal address", 801: "not supported",
}

// ErrorName describes a CUDA error code.
func ErrorName(code uint32) string {
	if name, known := errorNames[code]; known {
		return fmt.Sprintf("error %d (%s)", code, name)
	}
	return fmt.Sprintf("error %d", code)
}
