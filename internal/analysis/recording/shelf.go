package recording

import (
	"encoding/binary"
	"slices"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Shelf shrinks recordings that wait in memory until their turn comes, as the ranks of a large job do.
// Its zero value is empty.
type Shelf struct {
	stacks   stacks.Pool
	holdings holders.Pool
}

// packed has the largest parts of a recording in a smaller form.
type packed struct {
	ticks  packedTicks
	shares [][2][]packedShare // by census: its Shares, and those that are Pinned
}

type packedTicks struct {
	compressed []byte
	plainBytes int
}

type packedShare struct {
	snapshot.Amount
	holding *holders.Holding
	account uint32
}

// Pack shrinks a recording. Its Censuses then have no shares until it is Unpacked.
func (s *Shelf) Pack(r *Recording) {
	r.packed = &packed{}
	// The decompressor refuses more than a chunk's worth at once.
	if ticks := packTicks(r.ticks); ticks.plainBytes <= maxChunkBytes {
		r.packed.ticks, r.ticks = ticks, nil
	}
	for i := range r.Censuses {
		c := &r.Censuses[i]
		r.packed.shares = append(r.packed.shares, [2][]packedShare{s.packShares(c.Shares), s.packShares(c.Pinned)})
		c.Shares, c.Pinned = nil, nil
	}
	r.Stacks = s.stacks.Share(r.Stacks)
}

func (s *Shelf) packShares(shares []snapshot.Share) []packedShare {
	all := make([]packedShare, len(shares))
	for i, share := range shares {
		all[i] = packedShare{share.Amount, s.holdings.Share(share.Holding), share.Account}
	}
	return all
}

func unpackShares(shares []packedShare) (all []snapshot.Share) {
	all = slices.Grow(all, len(shares))
	for _, s := range shares {
		all = append(all, snapshot.Share{Account: s.account, Amount: s.Amount, Holding: *s.holding})
	}
	return all
}

// Unpacked returns the recording with the shares of its censuses. A packed one stays as it is, so drop the result soon.
func (r *Recording) Unpacked() *Recording {
	if r.packed == nil || r.packed.shares == nil {
		return r
	}
	whole := new(*r)
	whole.Snapshot, whole.packed = new(*r.Snapshot), &packed{ticks: r.packed.ticks}
	whole.Censuses = slices.Clone(r.Censuses)
	for i, shares := range r.packed.shares {
		whole.Censuses[i].Shares, whole.Censuses[i].Pinned = unpackShares(shares[0]), unpackShares(shares[1])
	}
	return whole
}

func (t *tick) tables() [4]*[]byte { return [...]*[]byte{&t.Changes, &t.Ranges, &t.Progress, &t.Host} }

func packTicks(ticks []tick) packedTicks {
	size := 0
	for i := range ticks {
		for _, table := range ticks[i].tables() {
			size += len(*table) + binary.MaxVarintLen32
		}
	}
	plain := make([]byte, 0, size)
	for i := range ticks {
		plain = binary.AppendUvarint(plain, uint64(ticks[i].Time))
		for _, table := range ticks[i].tables() {
			plain = append(binary.AppendUvarint(plain, uint64(len(*table))), *table...)
		}
	}
	return packedTicks{slices.Clone(compressor().EncodeAll(plain, nil)), len(plain)}
}

// eachTick yields the ticks in their stored form, whether or not the recording is packed.
func (r *Recording) eachTick(yield func(*tick) bool) {
	for i := range r.ticks {
		if !yield(&r.ticks[i]) {
			return
		}
	}
	if r.packed == nil {
		return
	}
	// packTicks has made it, so this cannot fail.
	plain, _ := decompressor().DecodeAll(r.packed.ticks.compressed, make([]byte, 0, r.packed.ticks.plainBytes))
	next := func() uint64 {
		value, n := binary.Uvarint(plain)
		plain = plain[n:]
		return value
	}
	var t tick
	for len(plain) > 0 {
		t.Time = int64(next())
		for _, table := range t.tables() {
			length := next()
			*table, plain = plain[:length], plain[length:]
		}
		if !yield(&t) {
			return
		}
	}
}
