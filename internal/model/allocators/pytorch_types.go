package allocators

// DType is the type of a tensor's elements.
type DType struct {
	Name  string
	Bytes uint64
}

// TorchDType returns the type that has a number in c10::ScalarType, or the zero value.
func TorchDType(number int) DType {
	if number < 0 || number >= len(torchDTypes) {
		return DType{}
	}
	return torchDTypes[number]
}

// TorchDTypeNamed returns the type that has a name, or the zero value.
func TorchDTypeNamed(name string) DType {
	for i := 0; name != "" && i < len(torchDTypes); i++ {
		if torchDTypes[i].Name == name {
			return torchDTypes[i]
		}
	}
	return DType{}
}

// PyTorch only ever adds to this list.
var torchDTypes = [...]DType{
	{"uint8", 1}, {"int8", 1}, {"int16", 2}, {"int32", 4}, {"int64", 8}, {"float16", 2}, {"float32", 4}, {"float64", 8},
	{"complex32", 4}, {"complex64", 8}, {"complex128", 16}, {"bool", 1}, {"qint8", 1}, {"quint8", 1}, {"qint32", 4},
	{"bfloat16", 2},
	23: {"float8_e5m2", 1}, {"float8_e4m3fn", 1}, {"float8_e5m2fnuz", 1}, {"float8_e4m3fnuz", 1},
	{"uint16", 2}, {"uint32", 4}, {"uint64", 8},
	44: {"float8_e8m0fnu", 1}, {"float4_e2m1fn_x2", 1},
}
