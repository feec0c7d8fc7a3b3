package profile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"
)

// These are the numbers of fields in pprof's profile.proto.
const (
	profileSample, profileString                 = 2, 6
	sampleLocations, sampleValues, sampleLabel   = 1, 2, 3
	labelName, labelText, labelNumber, labelUnit = 1, 2, 3, 4
)

// Write writes the profile in pprof's compressed format. The pprof package can only encode all samples at once, so it
// gets only the header. The samples follow one by one, because a message's fields may come in any order.
func (p *Packed) Write(w io.Writer) error {
	var header bytes.Buffer
	if err := p.Header.WriteUncompressed(&header); err != nil {
		return err
	}
	compressor := gzip.NewWriter(w)
	e := encoder{Packed: p, out: bufio.NewWriterSize(compressor, 64<<10), strings: stringsIn(header.Bytes()), labels: map[*labelSet][]byte{}}
	_, _ = e.out.Write(header.Bytes()) // Flush returns the first error
	for i := range p.rows {
		e.writeSample(&p.rows[i])
	}
	return errors.Join(e.out.Flush(), compressor.Close())
}

// stringsIn returns the positions in a profile's table of strings, in which the pprof package repeats none.
func stringsIn(profile []byte) map[string]uint64 {
	positions := map[string]uint64{}
	for len(profile) > 0 {
		field, kind, n := protowire.ConsumeTag(profile)
		if field == profileString {
			s, _ := protowire.ConsumeString(profile[n:])
			positions[s] = uint64(len(positions))
		}
		profile = profile[n+protowire.ConsumeFieldValue(field, kind, profile[n:]):]
	}
	return positions
}

type encoder struct {
	*Packed
	out     *bufio.Writer
	strings map[string]uint64
	labels  map[*labelSet][]byte // as fields of a sample
	// These buffers are used again for each sample.
	sample, part []byte
}

func (e *encoder) writeSample(r *row) {
	e.part = e.part[:0]
	for _, l := range r.stack.Locations {
		e.part = protowire.AppendVarint(e.part, e.locations[l].ID)
	}
	e.sample, e.part = appendBytes(e.sample[:0], sampleLocations, e.part), e.part[:0]
	for _, value := range r.values {
		e.part = protowire.AppendVarint(e.part, uint64(value))
	}
	e.sample = append(appendBytes(e.sample, sampleValues, e.part), e.encodedLabels(r.labels)...)
	if r.labels.hasSize {
		e.part = appendNumber(e.part[:0], labelName, e.position(sizeLabel))
		e.part = appendNumber(e.part, labelNumber, r.size)
		e.sample = appendBytes(e.sample, sampleLabel, appendNumber(e.part, labelUnit, e.position(sizeUnit)))
	}
	e.write(profileSample, e.sample)
}

func (e *encoder) encodedLabels(set *labelSet) []byte {
	fields, known := e.labels[set]
	if !known {
		for _, name := range slices.Sorted(maps.Keys(set.values)) {
			label := appendNumber(nil, labelName, e.position(name))
			fields = appendBytes(fields, sampleLabel, appendNumber(label, labelText, e.position(set.values[name])))
		}
		e.labels[set] = fields
	}
	return fields
}

// position returns where a string is in the table, to which it adds one that is new.
func (e *encoder) position(s string) uint64 {
	position, known := e.strings[s]
	if !known {
		position = uint64(len(e.strings))
		e.strings[s] = position
		e.write(profileString, []byte(s))
	}
	return position
}

func (e *encoder) write(field protowire.Number, value []byte) {
	_, _ = e.out.Write(appendBytes(e.out.AvailableBuffer(), field, value))
}

func appendBytes(to []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(to, field, protowire.BytesType), value)
}

func appendNumber(to []byte, field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(to, field, protowire.VarintType), value)
}
