package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"strconv"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"
)

// These are the sizes of a recording's headers. See "The recording format" in docs/internals.md.
const fileHeaderBytes, chunkHeaderBytes = 12, 12

// asRank returns a recording as another rank on another host would have written it. All but the identities stays as it is.
func asRank(recording []byte, rank, host int) []byte {
	out := bytes.Clone(recording[:fileHeaderBytes])
	for rest := recording[fileHeaderBytes:]; len(rest) > 0; {
		length := chunkHeaderBytes + binary.LittleEndian.Uint32(rest)
		if payload := withIdentity(rest[chunkHeaderBytes:length], rank, host); payload != nil {
			out = appendChunk(out, payload)
		} else {
			out = append(out, rest[:length]...)
		}
		rest = rest[length:]
	}
	return out
}

var (
	unpacker     = must(zstd.NewReader(nil))
	packer       = must(zstd.NewWriter(nil))
	chunkDecoder = must(cbor.DecOptions{MaxArrayElements: math.MaxInt32, UTF8: cbor.UTF8DecodeInvalid}.DecMode())
)

// withIdentity returns nil for a chunk that names no host, process or device.
func withIdentity(payload []byte, rank, host int) []byte {
	var chunk map[string]cbor.RawMessage
	check(chunkDecoder.Unmarshal(must(unpacker.DecodeAll(payload, nil)), &chunk))
	if chunk["run"] == nil && chunk["processes"] == nil && chunk["devices"] == nil {
		return nil
	}
	type object = map[string]any
	editKey(chunk, "run", func(run object) { run["host"] = fmt.Sprint("node", host) })
	editKey(chunk, "processes", func(all []object) {
		for _, p := range all {
			p["pid"], p["rank"] = p["pid"].(uint64)+uint64(host), strconv.Itoa(rank)
		}
	})
	editKey(chunk, "devices", func(all []object) {
		for _, d := range all {
			d["uuid"] = fmt.Sprint(d["uuid"], "-", host)
		}
	})
	return packer.EncodeAll(must(cbor.Marshal(chunk)), nil)
}

func editKey[T any](chunk map[string]cbor.RawMessage, key string, change func(T)) {
	if chunk[key] != nil {
		var value T
		check(chunkDecoder.Unmarshal(chunk[key], &value))
		change(value)
		chunk[key] = must(cbor.Marshal(value))
	}
}

func appendChunk(to, payload []byte) []byte {
	table := crc32.MakeTable(crc32.Castagnoli)
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(payload)))
	header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(payload, table))
	header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(header, table))
	return append(append(to, header...), payload...)
}
