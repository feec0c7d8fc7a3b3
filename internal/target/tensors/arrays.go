package tensors

import (
	"math/bits"
	"regexp"
	"strconv"

	"github.com/vramprof/vramprof/internal/model/holders"
)

// maxRank is NumPy's limit on dimensions.
const maxRank = 64

// dimensions is the shape of an array.
type dimensions []uint64

// dimensionsAt reads a std::vector of 64-bit numbers.
func (m memory) dimensionsAt(vector uint64) (dimensions, bool) {
	begin := m.Word(vector)
	size := m.Word(vector+wordSize) - begin
	return m.numbers(begin, size/wordSize), size%wordSize == 0 && size/wordSize <= maxRank
}

func (m memory) numbers(first, count uint64) (d dimensions) {
	for i := range min(count, maxRank) {
		d = append(d, m.Word(first+i*wordSize))
	}
	return d
}

// maxArrayBytes is more than any GPU has, and keeps sums from overflowing.
const maxArrayBytes = 1 << 48

// elements returns more than maxArrayBytes if the product is larger.
func (d dimensions) elements() uint64 {
	product := uint64(1)
	for _, n := range d {
		high, low := bits.Mul64(product, n)
		if product = low; high != 0 || low > maxArrayBytes {
			product = maxArrayBytes + 1
		}
	}
	return product
}

func (d dimensions) String() string { return holders.ShapeText(d, 0) }

// inlinedVector reads an absl::InlinedVector. Its first word has the length, and a bit that says whether the
// elements follow or a pointer to them does.
func (m memory) inlinedVector(vector uint64) (first, length uint64) {
	header := m.Word(vector)
	if header&1 != 0 {
		return m.Word(vector + wordSize), header >> 1
	}
	return vector + wordSize, header >> 1
}

// memberOf returns the first of some members of an object that points to an object of a class.
func (m memory) memberOf(object uint64, class string, offsets ...uint64) uint64 {
	for _, offset := range offsets {
		if target := m.Word(object + offset); m.classOf(target).is(class) {
			return target
		}
	}
	return 0
}

// numpyAliases has the scalar types whose names are not those of their dtypes.
var numpyAliases = map[string]string{"bool_": "bool", "longlong": "int64", "ulonglong": "uint64"}

// numpyDType returns the name of a NumPy dtype, or false if the object is none.
func (m memory) numpyDType(object uint64) (string, bool) {
	const scalarType = 16
	scalar := m.AsType(m.Word(object + scalarType))
	if scalar == nil || !m.TypeOf(object).Is("numpy.dtype") {
		return "", false
	}
	if alias := numpyAliases[scalar.ShortName()]; alias != "" {
		return alias, true
	}
	return scalar.ShortName(), true
}

var dtypeBits = regexp.MustCompile(`^[a-z]+(\d{1,3})`)

// elementBytes returns the size that the name of a dtype shows, or 0.
func elementBytes(dtype string) uint64 {
	if found := dtypeBits.FindStringSubmatch(dtype); found != nil {
		size, _ := strconv.ParseUint(found[1], 10, 64)
		return (size + 7) / 8
	}
	if dtype == "bool" {
		return 1
	}
	return 0
}
