package tensors

import (
	"cmp"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/model/holders"
)

func TestAnUnknownBuildIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		good, failed, tensors int
		isError, isProblem    bool
	}{
		"no arrays":                {},
		"an array that is changed": {good: 2, failed: 1, tensors: 2},
		"the only framework":       {failed: 3, isError: true},
		"one of two frameworks":    {failed: 3, tensors: 1, isProblem: true},
	} {
		p := &process{fits: []*fit{{framework: "JAX", good: c.good, failed: c.failed}}}
		walked := &holders.Heap{Tensors: make([]holders.Tensor, c.tensors)}
		found, err := p.judge(walked)
		if (err != nil) != c.isError || (found == nil) != c.isError || (walked.Problem != nil) != c.isProblem || walked.Partial != (c.failed > 0) {
			t.Errorf("%s: got %+v and the error %v", name, found, err)
		}
		if why := cmp.Or(err, walked.Problem); why != nil && !strings.Contains(why.Error(), "JAX") {
			t.Errorf("%s: %q does not name the framework", name, why)
		}
	}
}
