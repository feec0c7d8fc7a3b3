package allocators_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/model/allocators"
)

func TestParseOptions(t *testing.T) {
	for text, want := range map[string]allocators.Settings{
		"":                                  {},
		" a : 1 ,b:True,":                   {"a": "1", "b": "True"},
		"a:[256:1,>:4],b:2":                 {"a": "[256:1,>:4]", "b": "2"},
		"a:1,a:2":                           {"a": "2"},
		"no_value,:1,],a:1":                 {"a": "1"},
		"TF_GPU_ALLOCATOR:x":                {},
		"a:" + strings.Repeat("1", 257):     {},
		strings.Repeat("a", 65) + ":1,b:[1": {"b": "[1"},
	} {
		if diff := cmp.Diff(want, allocators.ParseOptions(text)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", text, diff)
		}
	}
	var many string
	for i := range 100 {
		many += fmt.Sprintf("option%d:1,", i)
	}
	if got := len(allocators.ParseOptions(many)); got != 64 {
		t.Errorf("%d options were kept, want 64", got)
	}
}
