package recording

import (
	"maps"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// holding is stored with an empty Path, because many holdings share one.
type holding struct {
	PathNumber int `cbor:"path_number"`
	holders.Holding
}

type census struct {
	Process  int     `cbor:"process"`
	Time     int64   `cbor:"time"`
	Occasion string  `cbor:"occasion"`
	Shares   []share `cbor:"shares,omitempty"`
	Pinned   []share `cbor:"pinned_shares,omitempty"`
}

// share is a list and not a row of a table, so that the reader's budget counts the memory that it will take.
type share struct {
	_                struct{} `cbor:",toarray"`
	Account, Holding int
	Objects, Bytes   int64
}

// Censuses may take this much of a recording at once, and so much more with each second. That is 25 MB in a week.
// Beyond that, they are written only whenever the run has become half as long again.
const censusAllowance, censusAllowancePerSecond = 1 << 20, 40

// About what these cost in the file.
const shareBytes, holdingBytes = 6, 12

// censusKey tells censuses apart without a look at their shares, which never change.
type censusKey struct {
	process  *event.Process
	time     time.Duration
	occasion holders.Occasion
	first    *snapshot.Share
}

func keyOf(c snapshot.Census) censusKey {
	key := censusKey{process: c.Process, time: c.Time, occasion: c.Occasion}
	if len(c.Shares) > 0 {
		key.first = &c.Shares[0]
	}
	return key
}

// censusWriter is what a Writer remembers of censuses.
type censusWriter struct {
	paths    map[holders.Path]int
	holdings map[holders.Holding]int
	// numbers has those that a reader would keep. It is replaced, and never changed.
	numbers   map[censusKey]int
	spent     int64
	writtenAt time.Duration
}

// addCensuses brings the reader's censuses up to date, if the recording can afford that. Those of a failure or an
// exit are few, and never wait.
func (w *Writer) addCensuses(u Update) {
	var isNew, isUrgent bool
	for _, c := range u.Censuses {
		if _, written := w.censuses.numbers[keyOf(c)]; !written {
			isNew, isUrgent = true, isUrgent || c.Occasion == holders.AtFailure || c.Occasion == holders.AtExit
		}
	}
	now, own := w.timeOf(u), &w.censuses
	affords := own.spent <= censusAllowance+int64(now.Seconds()*censusAllowancePerSecond)
	due := u.Final || isUrgent || affords || now >= own.writtenAt+own.writtenAt/2
	if !due || !isNew && len(u.Censuses) == len(own.numbers) {
		return
	}
	numbers := map[censusKey]int{}
	for _, c := range u.Censuses {
		n, written := own.numbers[keyOf(c)]
		if !written {
			n = w.echo.censusCount + len(w.next.Censuses)
			w.next.Censuses = append(w.next.Censuses, w.census(c))
		}
		numbers[keyOf(c)] = n
	}
	for key, n := range own.numbers {
		if _, kept := numbers[key]; !kept {
			w.next.DroppedCensuses = append(w.next.DroppedCensuses, n)
		}
	}
	slices.Sort(w.next.DroppedCensuses)
	own.numbers, own.writtenAt = numbers, now
}

func (w *Writer) census(c snapshot.Census) census {
	return census{w.process(c.Process), int64(c.Time), string(c.Occasion), w.shares(c.Shares), w.shares(c.Pinned)}
}

func (w *Writer) shares(all []snapshot.Share) []share {
	w.censuses.spent += int64(shareBytes * len(all))
	return convert(all, func(s snapshot.Share) share {
		return share{Account: int(s.Account), Holding: w.holding(s.Holding), Objects: s.Objects, Bytes: s.Bytes}
	})
}

func (w *Writer) holding(h holders.Holding) int {
	return number(w.censuses.holdings, h, &w.next.Holdings, func() holding {
		stored := holding{number(w.censuses.paths, h.Path, &w.next.Paths, func() holders.Path {
			w.censuses.spent += int64(len(h.Path))
			return h.Path
		}), h}
		stored.Path = ""
		w.censuses.spent += holdingBytes
		return stored
	})
}

func (b *builder) addCensuses(c *chunk) {
	b.paths = append(b.paths, c.Paths...)
	for _, stored := range c.Holdings {
		if b.check(stored.PathNumber >= 0 && stored.PathNumber < len(b.paths)); b.err != nil {
			return
		}
		if stored.Path = b.paths[stored.PathNumber]; !stored.IsBounded() {
			b.fail(errShape)
		}
		b.holdings = append(b.holdings, &stored.Holding)
	}
	for _, stored := range c.Censuses {
		b.censuses[b.censusCount] = b.census(stored)
		b.censusCount++
	}
	for _, n := range c.DroppedCensuses {
		_, kept := b.censuses[n]
		b.check(kept)
		delete(b.censuses, n)
	}
}

func (b *builder) census(stored census) snapshot.Census {
	c := snapshot.Census{
		Process: lookUp(b, b.processes, stored.Process), Time: time.Duration(stored.Time), Occasion: holders.Occasion(stored.Occasion),
	}
	c.Shares, c.Pinned = b.shares(c.Process, stored.Shares), b.shares(c.Process, stored.Pinned)
	return c
}

func (b *builder) shares(p *event.Process, stored []share) (all []snapshot.Share) {
	all = slices.Grow(all, len(stored))
	for _, s := range stored {
		if b.check(s.Account >= 0 && s.Account < len(b.positions) && s.Objects >= 0 && s.Bytes >= 0); b.err != nil {
			break
		}
		if position := b.positions[s.Account]; position != none {
			b.check(b.Accounts[position].Process == p)
			all = append(all, snapshot.Share{
				Account: uint32(position), Amount: snapshot.Amount{Objects: s.Objects, Bytes: s.Bytes}, Holding: *lookUp(b, b.holdings, s.Holding),
			})
		}
	}
	return all
}

// keptCensuses returns those that have not been dropped, in order of time.
func (b *builder) keptCensuses() []snapshot.Census {
	kept := convert(slices.Sorted(maps.Keys(b.censuses)), func(n int) snapshot.Census { return b.censuses[n] })
	snapshot.SortCensuses(kept)
	return kept
}
