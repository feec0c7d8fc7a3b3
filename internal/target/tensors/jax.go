package tensors

import "github.com/vramprof/vramprof/internal/target/heap"

const jaxFiles = `/xla_cuda_plugin\.so$`

const jaxArrayClass = "jaxlib._jax.ArrayImpl"

// The members on the way from an array to its memory, in JAX 0.11 and 0.12. Each class is checked.
const (
	jaxDType, jaxShape, jaxArray      = 64, 72, 112 // of an ArrayImpl
	jaxArrayCount, jaxBuffers         = 16, 144     // of a PjRtArray; a shard is a shared_ptr
	jaxSpace, jaxTracked              = 40, 48      // of a CommonPjRtBufferImpl
	jaxRawCount, jaxValue, jaxRawSize = 16, 48, 56  // of a PjRtStreamExecutorRawBuffer
	// A tracked buffer points to the second base of a raw buffer, which has no type information.
	jaxRawBase = 8
	// An AsyncValue contains its RawSEDeviceMemory.
	jaxPayload, jaxAddress, jaxSize = 64, 72, 80

	maxShards = 4096
)

// jaxHandles says where a PjRtCApiBuffer has the plugin's own buffer. That is a unique_ptr with a std::function,
// which LLVM's library puts after the pointer and GNU's before it.
var jaxHandles = []uint64{16, 48}

// jax goes from an ArrayImpl through its PjRtArray to the raw buffer of each shard.
type jax struct {
	*process
	*fit
	arrayKind, shardKind, rawKind heap.Kind
}

func startJAX(p *process) heap.Framework {
	j := &jax{process: p, fit: p.newFit("JAX")}
	j.arrayKind.Expand, j.shardKind.Expand, j.rawKind.Expand = j.nativeArray, j.shard, j.raw
	return heap.Framework{Claim: claims{{jaxArrayClass, &heap.Kind{Expand: j.array}}}.claim}
}

func (j *jax) array(v *heap.Visit) {
	m := j.through(v.Objects)
	dtype, isDType := m.numpyDType(m.Word(v.Address + jaxDType))
	shape, isShape := m.dimensionsAt(v.Address + jaxShape)
	native := m.Word(v.Address + jaxArray)
	// A deleted array has no native one.
	if j.check(isDType && isShape) && native != 0 && j.check(m.classOf(native).is("xla::ifrt::PjRtArray")) {
		// JAX has no views, so no size is given.
		v.Describe(dtype, shape.String(), 0)
		v.Native(native, &j.arrayKind, heap.Edge{})
	}
}

func (j *jax) nativeArray(v *heap.Visit) {
	v.References(v.Objects.References(v.Address + jaxArrayCount))
	shards, ok := j.through(v.Objects).jaxShards(v.Address)
	j.check(ok)
	for _, shard := range shards {
		v.Native(shard, &j.shardKind, heap.Edge{})
	}
}

// Several arrays can share a shard, which has only one reference to its raw buffer.
func (j *jax) shard(v *heap.Visit) {
	if raw, ok := j.through(v.Objects).jaxRawBuffer(v.Address); j.check(ok) {
		v.Native(raw, &j.rawKind, heap.Edge{})
	}
}

func (j *jax) raw(v *heap.Visit) {
	m := j.through(v.Objects)
	v.References(m.References(v.Address + jaxRawCount))
	if address, size, ok := m.jaxMemory(v.Address); j.check(ok) && address != 0 {
		j.good++
		v.Memory(address, int64(size), -1)
	}
}

// jaxShards returns the buffers of a PjRtArray that belong to a plugin. Those on the CPU do not.
func (m memory) jaxShards(array uint64) (shards []uint64, ok bool) {
	first, count := m.inlinedVector(array + jaxBuffers)
	if count > maxShards {
		return nil, false
	}
	for i := range count {
		shard := m.Word(first + i*2*wordSize)
		switch class := m.classOf(shard); {
		case class.is("xla::PjRtCApiBuffer"):
			shards = append(shards, shard)
		case !class.is("xla::PjRtBuffer"):
			return nil, false
		}
	}
	return shards, true
}

// jaxRawBuffer returns 0 for a shard that is in host memory, or that was donated.
func (m memory) jaxRawBuffer(shard uint64) (raw uint64, ok bool) {
	for _, offset := range jaxHandles {
		buffer := m.memberOf(m.Word(shard+offset), "xla::CommonPjRtBufferImpl", 0)
		if buffer == 0 {
			continue
		}
		space, tracked := m.classOf(m.Word(buffer+jaxSpace)), m.Word(buffer+jaxTracked)
		if tracked != 0 && !space.is("xla::PinnedHostMemorySpace") && !space.is("xla::UnpinnedHostMemorySpace") {
			raw = m.Word(tracked) - jaxRawBase
		}
		return raw, space.is("xla::PjRtMemorySpace")
	}
	return 0, false
}

// jaxMemory returns the address 0 for a raw buffer that owns no memory, such as one that DLPack has lent to JAX.
func (m memory) jaxMemory(raw uint64) (address, size uint64, ok bool) {
	value := m.Word(raw + jaxValue)
	switch payload := m.classOf(value + jaxPayload); {
	case !m.classOf(raw).is("xla::PjRtStreamExecutorRawBuffer") || !payload.is("xla::RawSEDeviceMemory"):
		return 0, 0, false
	case !payload.is("xla::AllocatedRawSEDeviceMemory"):
		return 0, 0, true
	}
	size = m.Word(value + jaxSize)
	return m.Word(value + jaxAddress), size, size == m.Word(raw+jaxRawSize) && size <= maxArrayBytes
}

// jaxAddresses returns where the memory of an object is, if it is an array.
func (m memory) jaxAddresses(object uint64) (addresses []uint64) {
	if !m.TypeOf(object).Is(jaxArrayClass) {
		return nil
	}
	shards, _ := m.jaxShards(m.memberOf(object, "xla::ifrt::PjRtArray", jaxArray))
	for _, shard := range shards {
		raw, _ := m.jaxRawBuffer(shard)
		if address, _, ok := m.jaxMemory(raw); ok {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
