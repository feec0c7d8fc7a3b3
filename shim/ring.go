package shim

// #include "channel.h"
import "C"

import (
	"encoding/binary"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	ringBytes = C.sizeof_struct_ring
	// A record takes well under a microsecond to write. One that is unfinished
	// for this long was jumped out of, or its process is stopped.
	stuckAfter = 2 * time.Second
	readAhead  = 64 // words
)

// ring is the reading end of one process's records.
type ring struct {
	number uint32 // from 1
	shared *C.struct_ring
	// Reading a record uses only words. Go's check of a pointer reads the first byte behind it, and for shared that
	// would take away the cache line in which the writers reserve room.
	words *[C.RING_WORDS]C.u64

	position  uint64
	consumed  uint64 // as the writers were last told
	record    []byte // the one that peek found
	waitingAt time.Time
	ahead     C.u64
}

func ringOffset(number uint32) int64 { return C.RINGS_OFFSET + int64(number-1)*ringBytes }

func (c *channel) newRing(number uint32) (*ring, error) {
	memory, err := c.extend(ringOffset(number), ringBytes)
	if err != nil {
		return nil, err
	}
	shared := (*C.struct_ring)(unsafe.Pointer(&memory[0]))
	return &ring{number: number, shared: shared, words: &shared.words}, nil
}

// wipe gives a ring's memory back, which also zeroes it for its next process.
func (c *channel) wipe(r *ring) {
	const mode = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
	if unix.Fallocate(int(c.file.Fd()), mode, ringOffset(r.number), ringBytes) != nil {
		clear(bytesOf(r.shared))
	}
	r.position, r.consumed, r.record, r.waitingAt = 0, 0, nil, time.Time{}
}

func (r *ring) word(position uint64) *C.u64 { return &r.words[position%C.RING_WORDS] }

// committed repeats commit_word of channel.h, because a cgo call would cost more than reading the record.
func (r *ring) committed() (words uint64, ok bool) {
	value := word64(r.word(r.position)).Load()
	expected := (r.position+1)*C.GOLDEN_RATIO | 1<<63
	return value & (1<<C.COMMIT_SIZE_BITS - 1), value>>C.COMMIT_SIZE_BITS == expected>>C.COMMIT_SIZE_BITS
}

// peek finds the next record, and returns its order. If the process has ended,
// what it left unfinished is passed over.
func (r *ring) peek(ended bool) (order uint64, ok bool) {
	words, ok := r.committed()
	for ; !ok && ended && r.unread() > 0; words, ok = r.committed() {
		r.position++
	}
	if !ok {
		return 0, false
	}
	// The writer's core has the lines ahead, and this fetches one in time.
	r.ahead = *r.word(r.position + readAhead)
	all := bytesOf(r.words)
	start := 8 * ((r.position + 1) % C.RING_WORDS)
	end := start + 8*words
	if r.record = all[start:min(end, uint64(len(all)))]; end > uint64(len(all)) {
		r.record = slices.Concat(r.record, all[:end-uint64(len(all))])
	}
	if words == 0 {
		return 0, true
	}
	return binary.LittleEndian.Uint64(r.record), true
}

// unread returns how many words have been reserved and not read.
func (r *ring) unread() uint64 {
	if words := word64(&r.shared.reserved).Load() - r.position; words <= C.RING_WORDS {
		return words
	}
	return 0
}

// isFilling is true a little before a writer would wake the reader.
func (r *ring) isFilling() bool {
	_, ready := r.committed()
	return ready && r.unread() > C.RING_WORDS/8
}

func (r *ring) advance() {
	r.position += 1 + uint64(len(r.record)/8)
	if r.position-r.consumed > C.RING_WORDS/4 {
		r.makeRoom()
	}
}

func (r *ring) makeRoom() {
	r.consumed = r.position
	word64(&r.shared.consumed).Store(r.position)
	word32(&r.shared.room_futex).Add(1)
	if word32(&r.shared.writer_asleep).Swap(0) != 0 {
		futexWake(&r.shared.room_futex)
	}
}

// finishRound frees what has been read. It marks the ring as stuck if a record stays unfinished, so that the
// program does not wait for room forever.
func (r *ring) finishRound(now time.Time) {
	_, ready := r.committed()
	moved := r.position != r.consumed
	if moved {
		r.makeRoom()
	}
	if moved || ready || r.unread() == 0 || r.waitingAt.IsZero() {
		r.waitingAt = now
	}
	var stuck uint32
	if now.Sub(r.waitingAt) > stuckAfter {
		stuck = 1
	}
	word32(&r.shared.stuck).Store(stuck)
}
