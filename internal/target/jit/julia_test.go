package jit

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/binary/symbols"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

func TestEnvironment(t *testing.T) {
	for _, c := range []struct{ user, want []string }{
		{[]string{"A=1"}, []string{"A=1", "ENABLE_GDBLISTENER=1"}},
		{[]string{"ENABLE_GDBLISTENER=0"}, []string{"ENABLE_GDBLISTENER=0"}},
		{[]string{"ENABLE_GDBLISTENER="}, []string{"ENABLE_GDBLISTENER="}},
	} {
		if diff := cmp.Diff(c.want, Environment(c.user)); diff != "" {
			t.Errorf("given %q (-want +got):\n%s", c.user, diff)
		}
	}
}

func TestNameJuliaFromSymbols(t *testing.T) {
	for _, c := range []struct {
		symbol, want string
		kind         Kind
	}{
		{"julia_train_stepNOT._1234", "train_step!", JuliaFunction},
		{"japi1_setpropertyNOT._47421.1", "setproperty!", JuliaFunction},
		{"julia__start_82658", "_start", JuliaFunction},
		{"julia_resnet_50_96", "resnet_50", JuliaFunction},
		{"julia_YY.readlineYY.642_29816", "#readline#642", JuliaFunction},
		{"julia_YY.1YY.2_3", "#1#2", JuliaFunction},
		{"julia_LT.EQ._7", "<=", JuliaFunction},
		{"julia_E2.88.87.loss_5", "∇loss", JuliaFunction},
		{"julia_AE2.80.B2._5", "A′", JuliaFunction},
		{"jfptr_uniqueNOT._65307.2", "jfptr_unique!", JuliaWrapper},
		{"jlplt_cuInit_92757_got", "jlplt_cuInit", JuliaWrapper},
		{"jlcapi_compare_83_gfthunk", "jlcapi_compare", JuliaWrapper},
		{"j_repeat_54960.1", "j_repeat", JuliaWrapper},
		{"tojlinvoke84371.1", "tojlinvoke", JuliaWrapper},
		{"julia_init", "julia_init", Other},
		{"__truncdfhf2", "__truncdfhf2", Other},
	} {
		frames := []stacks.Frame{{Function: symbols.Demangle(c.symbol), SystemName: c.symbol}}
		if kind := NameJulia(frames); kind != c.kind || frames[0].Function != c.want {
			t.Errorf("%s is %q of kind %d, want %q of kind %d", c.symbol, frames[0].Function, kind, c.want, c.kind)
		}
	}
}

func TestNameJuliaKeepsNamesFromDWARF(t *testing.T) {
	frames := []stacks.Frame{
		{Function: "julia_set_2", SystemName: "julia_set_2"},
		{Function: "@time", SystemName: "julia_time_7"},
	}
	NameJulia(frames)
	if diff := cmp.Diff([]stacks.Frame{{Function: "julia_set_2"}, {Function: "@time"}}, frames); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func FuzzNameJulia(f *testing.F) {
	for _, seed := range []string{"julia_YY.fNOT._1.2", "jfptr_", "tojlinvoke", "julia_ZZZ.FF._1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, symbol string) {
		frames := []stacks.Frame{{Function: symbols.Demangle(symbol), SystemName: symbol}}
		if NameJulia(frames) != Other && frames[0].Function == "" {
			t.Errorf("%q lost its name", symbol)
		}
	})
}
