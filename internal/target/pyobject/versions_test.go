//go:build frameworks

package pyobject

import (
	"fmt"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

func init() {
	for minor := range layouts {
		interpreters[fmt.Sprintf("3.%d", minor)] = func(t *testing.T) string {
			return testenv.CondaPython(t, fmt.Sprintf("python3%d", minor))
		}
	}
}
