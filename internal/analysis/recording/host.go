package recording

import (
	"maps"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// host adds to the sampled host memory of earlier chunks.
type host struct {
	Accounts    []hostAccount `cbor:"accounts,omitempty"`
	Held        []byte        `cbor:"held,omitempty"`
	Inventories []inventory   `cbor:"inventories,omitempty"`
}

type hostAccount struct {
	Process int    `cbor:"process"`
	Stack   uint32 `cbor:"stack,omitempty"`
	Labels  int    `cbor:"labels,omitempty"`
}

type inventory struct {
	Process    int                 `cbor:"process"`
	Time       int64               `cbor:"time"`
	Resident   int64               `cbor:"resident"`
	Containers []holders.Container `cbor:"containers,omitempty"`
}

func (w *Writer) addHost(now *snapshot.Host) {
	written := &w.echo.HostMemory
	var held tableWriter
	if len(now.Ended) > len(written.Ended) {
		for _, i := range slices.Sorted(maps.Keys(now.Ended)) {
			if _, known := written.Ended[i]; !known {
				held.row(int(i), now.Ended[i].Objects, now.Ended[i].Bytes)
			}
		}
	}
	w.next.Host = host{
		Held: held.data,
		Accounts: convert(now.Accounts[len(written.Accounts):], func(s snapshot.Sample) hostAccount {
			return hostAccount{w.process(s.Process), uint32(s.Stack), w.labelSet(s.Labels)}
		}),
		Inventories: convert(now.Inventories[len(written.Inventories):], func(i snapshot.Inventory) inventory {
			return inventory{w.process(i.Process), int64(i.Time), i.Resident, i.Containers}
		}),
	}
}

func (b *builder) addHost(stored *host) {
	h := &b.HostMemory
	for _, a := range stored.Accounts {
		if b.check(a.Labels >= 0 && a.Labels < len(b.labelSets)); b.err == nil {
			origin := event.Origin{Space: event.HostSpace, Device: event.NoDevice, Stack: b.stack(a.Stack), Labels: b.labelSets[a.Labels]}
			h.Accounts = append(h.Accounts, snapshot.Sample{Process: lookUp(b, b.processes, a.Process), Origin: origin})
		}
	}
	b.fail(eachRow(stored.Held, amountColumns, len(h.Accounts), func(i int, v []int64) {
		if h.Ended == nil {
			h.Ended = map[uint32]snapshot.Amount{}
		}
		h.Ended[uint32(i)] = amount(v)
	}))
	for _, i := range stored.Inventories {
		if len(i.Containers) > holders.MaxContainers || slices.ContainsFunc(i.Containers, func(c holders.Container) bool { return !c.IsBounded() }) {
			b.fail(errShape)
		}
		h.Inventories = append(h.Inventories, snapshot.Inventory{
			Process: lookUp(b, b.processes, i.Process), Time: time.Duration(i.Time), Resident: i.Resident, Containers: i.Containers,
		})
	}
}
