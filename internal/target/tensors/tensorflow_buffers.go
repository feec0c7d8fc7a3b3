package tensors

import (
	"regexp"
	"strings"
)

// tfTensor is a tensorflow::Tensor. One with no elements has no buffer.
type tfTensor struct {
	dtype  string
	shape  dimensions
	buffer uint64
}

// The members of a Tensor. Its first 12 bytes are the dimensions, in the form that its tag names.
const (
	tfDType, tfRank, tfTag, tfElements, tfBuffer = 13, 14, 15, 16, 24
	tfTensorSize                                 = 32
	tfDimensionBytes                             = 12

	tfResource = "resource"
)

// tfDTypes has the names for the values of DataType.
var tfDTypes = strings.Fields(`invalid float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32
	bfloat16 qint16 quint16 uint16 complex128 float16 resource variant uint32 uint64 float8_e5m2 float8_e4m3fn float8_e4m3fnuz
	float8_e4m3b11fnuz float8_e5m2fnuz int4 uint4 int2 uint2 float4_e2m1fn`)

// tfTensorIn finds a Tensor at one of some offsets in an object. The address is 0 if there is none.
func (m memory) tfTensorIn(object uint64, offsets []uint64) (uint64, tfTensor) {
	// Zeros can pass for an empty tensor more easily than anything can pass for one with a buffer.
	for _, mayBeEmpty := range []bool{false, true} {
		for _, offset := range offsets {
			if t, ok := m.tfTensorAt(object + offset); ok && (t.buffer != 0 || mayBeEmpty) {
				return object + offset, t
			}
		}
	}
	return 0, tfTensor{}
}

func (m memory) tfTensorAt(at uint64) (t tfTensor, ok bool) {
	const tag16, tag32, tagOutside = 0, 1, 2
	dtype, rank := int(m.Byte(at+tfDType)), uint64(m.Byte(at+tfRank))
	switch tag := m.Byte(at + tfTag); tag {
	case tag16, tag32:
		width := uint64(2) << tag
		for i := range min(rank, tfDimensionBytes/width) {
			t.shape = append(t.shape, m.Word(at+i*width)&(1<<(8*width)-1))
		}
	case tagOutside:
		t.shape = m.numbers(m.inlinedVector(m.Word(at)))
	default:
		return t, false
	}
	elements := t.shape.elements()
	if dtype == 0 || dtype >= len(tfDTypes) || uint64(len(t.shape)) != rank || elements != m.Word(at+tfElements) || elements > maxArrayBytes {
		return t, false
	}
	t.dtype, t.buffer = tfDTypes[dtype], m.Word(at+tfBuffer)
	return t, m.classOf(t.buffer).is("tensorflow::TensorBuffer") || t.buffer == 0 && elements == 0
}

// tfStorage is what a TensorBuffer has.
type tfStorage struct {
	address, size uint64
	onGPU         bool
	// whole is set for a slice of another buffer, and variable for a buffer that has a handle of a Var.
	whole, variable uint64
}

var (
	tfBufferClass  = regexp.MustCompile(`^tensorflow::(?:\(anonymous namespace\)::)?(Buffer|SubBuffer)<(.*?) ?>$`)
	tfGPUAllocator = regexp.MustCompile(`::(GPUBFCAllocator|GpuCudaMallocAsyncAllocator|GPUcudaMallocAllocator)$`)
)

// tfElementBytes has the sizes of the C++ types that a Buffer on a GPU can have, except those of ml_dtypes.
var tfElementBytes = map[string]uint64{
	"bool": 1, "signed char": 1, "unsigned char": 1, "Eigen::QInt8": 1, "Eigen::QUInt8": 1,
	"short": 2, "unsigned short": 2, "Eigen::half": 2, "Eigen::bfloat16": 2, "Eigen::QInt16": 2, "Eigen::QUInt16": 2,
	"int": 4, "unsigned int": 4, "float": 4, "Eigen::QInt32": 4,
	"long": 8, "unsigned long": 8, "double": 8, "std::complex<float>": 8, "std::complex<double>": 16,
}

// tfSizedBuffers own their memory, and have its size before their allocator, which is at this offset. They are
// the results of XLA and of the elementwise ops.
var tfSizedBuffers = map[string]uint64{"tensorflow::XlaTensorBuffer": 40, "tensorflow::(anonymous namespace)::MlirTensorBuffer": 32}

// tfBorrowers are the buffers that own no GPU memory. The first has memory of NumPy or from DLPack.
var tfBorrowers = regexp.MustCompile(`^TF_ManagedBuffer$|::(NumpyTensorBuffer|HostScalarTensorBuffer)$`)

// tfBufferAt reads a TensorBuffer.
func (m memory) tfBufferAt(buffer uint64) (b tfStorage, ok bool) {
	const data, allocator, root, elements = 16, 24, 24, 32
	class := m.classOf(buffer)
	if !class.is("tensorflow::TensorBuffer") {
		return b, false
	}
	b.address = m.Word(buffer + data)
	var from uint64
	switch name := tfBufferClass.FindStringSubmatch(class.name); {
	case tfSizedBuffers[class.name] != 0:
		from = buffer + tfSizedBuffers[class.name]
		b.size = m.Word(from - wordSize)
	case name == nil:
		return b, tfBorrowers.MatchString(class.name)
	case name[1] == "SubBuffer":
		b.whole = m.memberOf(buffer, "tensorflow::TensorBuffer", root)
		return b, b.whole != 0
	case name[2] == "tensorflow::ResourceHandle":
		// Tables and iterators are resources too.
		b.variable = m.memberOf(b.address, "tensorflow::Var", tfResources...)
		return b, true
	case strings.HasPrefix(name[2], "ml_dtypes::"):
		from, b.size = buffer+allocator, m.Word(buffer+elements)
	default:
		from, b.size = buffer+allocator, min(m.Word(buffer+elements), maxArrayBytes+1)*tfElementBytes[name[2]]
	}
	source := m.classOf(m.Word(from))
	if !source.is("tsl::Allocator") {
		return b, false
	}
	b.onGPU = b.address != 0 && tfGPUAllocator.MatchString(source.name)
	return b, !b.onGPU || b.size > 0 && b.size <= maxArrayBytes
}
