package source

import (
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestBacklogKeepsOrder(t *testing.T) {
	var b Backlog
	var got string
	add := func(order uint64, name string) { b.Add(order, func(Sink) { got += name }) }
	deliver := func(order uint64) {
		b.Deliver(nil, order)
		got += "|"
	}
	add(30, "d")
	add(10, "a")
	add(20, "b")
	add(20, "c")
	deliver(9)
	deliver(20)
	add(5, "late")
	latest := b.Latest()
	deliver(latest)
	deliver(100)
	if want := "|abc|lated||"; got != want || latest != 30 || b.Latest() != 0 {
		t.Errorf("got %q up to %d, want %q up to 30", got, latest, want)
	}
}

func TestBacklogLosesNothingToConcurrentWriters(t *testing.T) {
	const writers, each = 4, 2000
	var b Backlog
	var got [writers][]uint64
	var adding sync.WaitGroup
	for w := range writers {
		adding.Go(func() {
			for order := range uint64(each) {
				b.Add(order, func(Sink) { got[w] = append(got[w], order) })
			}
		})
	}
	for order := range uint64(each) {
		b.Deliver(nil, order)
	}
	adding.Wait()
	b.Deliver(nil, each)
	for w, orders := range got {
		if len(orders) != each || !slices.IsSorted(orders) {
			t.Errorf("writer %d: %d of %d arrived, in order: %v", w, len(orders), each, slices.IsSorted(orders))
		}
	}
}

func TestReadStrings(t *testing.T) {
	pointer := func(to byte) string { return string([]byte{to, 7: 0}) }
	memory := strings.NewReader(pointer(24) + pointer(28) + pointer(0) + "A=1\x00B=2")
	if got := ReadStrings(memory, 0); !slices.Equal(got, []string{"A=1", "B=2"}) {
		t.Errorf("got %q", got)
	}
	// An empty environment means that all GPUs are visible, and an unreadable one that nobody knows.
	if empty, unreadable := ReadStrings(memory, 16), ReadStrings(memory, 1000); empty == nil || unreadable != nil {
		t.Errorf("got %#v for an empty list and %#v for an unreadable one", empty, unreadable)
	}
}
