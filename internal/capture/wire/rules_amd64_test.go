package wire

import (
	"testing"

	"github.com/vramprof/vramprof/internal/binary/unwind"
)

func TestOffsetTooLargeToPackIsLost(t *testing.T) {
	far, lost := unwind.Slot{Base: unwind.CFA, Offset: -1<<15 - 8}, unwind.Slot{Base: unwind.Lost}
	if got, want := pack(unwind.Rule{BP: far}), pack(unwind.Rule{BP: lost}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
