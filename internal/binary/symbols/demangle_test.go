package symbols_test

import (
	"testing"

	"github.com/vramprof/vramprof/internal/binary/symbols"
)

var demangled = map[string]string{
	"main":                               "main",
	"grow.isra.0.cold":                   "grow",
	"grow.constprop.3":                   "grow",
	"runtime.goexit":                     "runtime.goexit",
	"_ZN3c1012GetAllocatorEv.cold":       "c10::GetAllocator",
	"_Z3maxIiET_S0_S0_":                  "max<int>",
	"_ZNK3gpu4Pool4nameB5cxx11Ev":        "gpu::Pool::name",
	"_ZN12_GLOBAL__N_14growEm.part.0":    "(anonymous namespace)::grow",
	"_ZN3gpu4PoolD2Ev":                   "gpu::Pool::~Pool",
	"_ZZ5trainiENKUlvE_clEv":             "train()::{lambda()#1}::operator()",
	"_ZN3gpu5alloc17h0123456789abcdefE":  "gpu::alloc",
	"_RNvNtCs1234_5crate3gpu5alloc":      "crate::gpu::alloc",
	"_RNvCs1234_5crate5alloc.llvm.12345": "crate::alloc",
	"_Znot mangled":                      "_Znot mangled",

	"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE.llvm.99": "core::ptr::drop_in_place<u8>",
}

func TestDemangle(t *testing.T) {
	for symbol, want := range demangled {
		if got := symbols.Demangle(symbol); got != want {
			t.Errorf("%s: got %q, want %q", symbol, got, want)
		}
	}
}

func FuzzDemangle(f *testing.F) {
	for symbol := range demangled {
		f.Add(symbol)
	}
	f.Fuzz(func(t *testing.T, symbol string) {
		if got := symbols.Demangle(symbol); len(got) > max(len(symbol), 16<<10) {
			t.Errorf("%d bytes became %d", len(symbol), len(got))
		}
	})
}
