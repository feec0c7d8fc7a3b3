package recording

import "encoding/binary"

// Unpack returns the first chunk of a file as plain CBOR.
func Unpack(file []byte) []byte {
	plain, _ := new(budget).unpack(file[len(fileHeader())+chunkHeaderBytes:])
	return plain
}

// Pack makes a file of one chunk.
func Pack(plain []byte) []byte { return PackAs(version, plain) }

// PackAs is Pack for any format.
func PackAs(format uint32, plain []byte) []byte {
	return appendPacked(binary.LittleEndian.AppendUint32([]byte(magic), format), plain)
}
