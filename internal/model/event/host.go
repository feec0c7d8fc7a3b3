package event

// SampleBytes is the mean distance between two samples of host memory.
const SampleBytes = 512 << 10

// NoDevice is the Device of sampled host memory.
var NoDevice = &Device{Index: UnknownIndex, Ordinal: UnknownIndex}
