package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"sync"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"
)

const (
	magic = "vramprof"
	// A chunk's header is its length, its checksum, and a checksum of those two,
	// which tells a damaged length from a file that ends early.
	chunkHeaderBytes = 12
	maxChunkBytes    = 1 << 30
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	// The options are constants, so none of these can fail.
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxChunkBytes), zstd.WithDecodeAllCapLimit(true))
		return d
	})
	// Names are kept as the program had them, even if they are not UTF-8.
	decoder, _ = cbor.DecOptions{MaxArrayElements: math.MaxInt32, UTF8: cbor.UTF8DecodeInvalid}.DecMode()
)

func fileHeader() []byte { return binary.LittleEndian.AppendUint32([]byte(magic), version) }

func appendChunk(to []byte, c *chunk) ([]byte, error) {
	plain, err := cbor.Marshal(c)
	if err != nil {
		return nil, err
	}
	return appendPacked(to, plain), nil
}

func appendPacked(to, plain []byte) []byte {
	return appendPayload(to, pad(compressor().EncodeAll(plain, nil), weight(plain)))
}

func appendPayload(to, payload []byte) []byte {
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(payload)))
	header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(payload, castagnoli))
	header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(header, castagnoli))
	return append(append(to, header...), payload...)
}

// readFileHeader returns the number of the file's format.
func readFileHeader(r io.Reader) (format uint32, err error) {
	header := make([]byte, len(fileHeader()))
	n, err := io.ReadFull(r, header)
	switch format = binary.LittleEndian.Uint32(header[len(magic):]); {
	case err != nil && !isCut(err):
		return 0, err
	case !bytes.HasPrefix([]byte(magic), header[:min(n, len(magic))]):
		return 0, errors.New("it is not a vramprof recording")
	case err != nil:
		return 0, errors.New("it ends before its first record")
	case format > version:
		return 0, fmt.Errorf("it has format %d, and this vramprof reads up to format %d; use a newer vramprof", format, version)
	case format == 0:
		return 0, errors.New("its header is damaged")
	}
	return format, nil
}

func isCut(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

var errChecksum = errors.New("a checksum does not match")

// readChunk returns a chunk and its size in the file. The error passes isCut
// where the file ends.
func readChunk(r io.Reader, allowed *budget) (*chunk, int64, error) {
	var header [chunkHeaderBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, 0, err
	}
	if header == [chunkHeaderBytes]byte{} {
		return nil, 0, zerosToTheEnd(r)
	}
	length := int64(binary.LittleEndian.Uint32(header[:]))
	if crc32.Checksum(header[:8], castagnoli) != binary.LittleEndian.Uint32(header[8:]) || length > maxChunkBytes {
		return nil, 0, errChecksum
	}
	var payload bytes.Buffer
	if _, err := io.CopyN(&payload, r, length); err != nil {
		return nil, 0, err
	}
	if crc32.Checksum(payload.Bytes(), castagnoli) != binary.LittleEndian.Uint32(header[4:]) {
		return nil, 0, errChecksum
	}
	c, err := decodeChunk(payload.Bytes(), allowed)
	return c, chunkHeaderBytes + length, err
}

func decodeChunk(payload []byte, allowed *budget) (*chunk, error) {
	var c chunk
	plain, err := allowed.unpack(payload)
	if err == nil {
		err = decoder.Unmarshal(plain, &c)
	}
	if err != nil {
		return nil, errors.New(err.Error()) // an early end inside a whole chunk is no cut
	}
	return &c, nil
}

// zerosToTheEnd recognises what a file system leaves of a write when the
// machine goes down.
func zerosToTheEnd(r io.Reader) error {
	buffer := make([]byte, 64<<10)
	for {
		n, err := r.Read(buffer)
		if len(bytes.Trim(buffer[:n], "\x00")) > 0 {
			return errChecksum
		}
		if err != nil {
			return err
		}
	}
}
