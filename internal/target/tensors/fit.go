package tensors

import (
	"fmt"

	"github.com/vramprof/vramprof/internal/model/holders"
)

// fit counts how many of a framework's arrays had the expected layout. One that did not proves nothing, because
// another thread may have been changing it. It is only left out.
type fit struct {
	framework    string
	good, failed int
	// isEssential says that the paths of other arrays would mislead if these were left out.
	isEssential bool
}

func (p *process) newFit(framework string) *fit {
	p.fits = append(p.fits, &fit{framework: framework})
	return p.fits[len(p.fits)-1]
}

// check counts an array that has failed, and returns ok.
func (f *fit) check(ok bool) bool {
	if !ok {
		f.failed++
	}
	return ok
}

// count is check, but also counts an array that has passed.
func (f *fit) count(ok bool) bool {
	if f.check(ok) {
		f.good++
	}
	return ok
}

// judge marks a result from which arrays were left out. If none of a framework's arrays had the layout, its build is
// not supported. That does not take the holders of other frameworks away.
func (p *process) judge(found *holders.Heap) (*holders.Heap, error) {
	for _, f := range p.fits {
		found.Partial = found.Partial || f.failed > 0
		if f.failed == 0 || f.good > 0 {
			continue
		}
		err := fmt.Errorf("its build of %s stores arrays in a way that vramprof does not know", f.framework)
		if len(found.Tensors) == 0 || f.isEssential {
			return nil, err
		}
		found.Problem = err
	}
	return found, nil
}
