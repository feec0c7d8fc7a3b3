package query

import (
	"slices"
	"strconv"
	"strings"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Gradients live only between a backward pass and zero_grad, so often no walk sees them. But each has the size and
// shape of its parameter, and is made in the backward pass of that parameter's layer.

// model is what the censuses of one process have shown of its models.
type model struct {
	hasParameters, hasOptimizer bool
	// trainable has the trainable parameters by their layer, and byExtent has them by their shape.
	trainable, byExtent map[string][]*parameters
	all                 []*parameters
	// owners has the layers that have parameters, trainable or not.
	owners map[string]bool
	// gradientsIn has, by account, the parameters whose gradients were seen in it.
	gradientsIn map[int][]*parameters
}

// parameters is those of one layer that look the same.
type parameters struct {
	look
	count int64
}

type look struct {
	module, moduleClass string
	device              *event.Device
	size                int64
	dtype, extent       string
}

func newModel(censuses []*census, accounts []snapshot.Sample) *model {
	m := &model{
		trainable: map[string][]*parameters{}, byExtent: map[string][]*parameters{},
		owners: map[string]bool{}, gradientsIn: map[int][]*parameters{},
	}
	for _, c := range censuses {
		m.addParameters(c, accounts)
	}
	for _, c := range censuses {
		m.addGradients(c, accounts)
	}
	return m
}

func lookOf(s *snapshot.Share, accounts []snapshot.Sample) look {
	return look{s.Module, s.ModuleClass, accounts[s.Account].Device, s.Bytes / max(s.Objects, 1), s.DType, extentOf(s.Shape)}
}

func (m *model) addParameters(c *census, accounts []snapshot.Sample) {
	counts := map[*parameters]int64{}
	for _, s := range c.Shares {
		m.hasOptimizer = m.hasOptimizer || s.Category == stacks.Optimizer
		if s.Category != stacks.Parameters {
			continue
		}
		if m.hasParameters, m.owners[s.Module] = true, true; s.Trainable {
			p := m.find(lookOf(&s, accounts))
			counts[p] += s.Objects
			p.count = max(p.count, counts[p])
		}
	}
}

func (m *model) addGradients(c *census, accounts []snapshot.Sample) {
	counts := map[*parameters]int64{}
	for _, s := range c.Shares {
		if s.Category != stacks.Gradients {
			continue
		}
		p, number := m.find(lookOf(&s, accounts)), int(s.Account)
		counts[p] += s.Objects
		if p.count = max(p.count, counts[p]); !slices.Contains(m.gradientsIn[number], p) {
			m.gradientsIn[number] = append(m.gradientsIn[number], p)
		}
	}
}

// find returns the parameters that have a look. It adds them if they are new.
func (m *model) find(l look) *parameters {
	if i := slices.IndexFunc(m.trainable[l.module], func(p *parameters) bool { return p.fits(l) }); i >= 0 {
		return m.trainable[l.module][i]
	}
	p := &parameters{look: l}
	m.all, m.trainable[l.module], m.byExtent[l.extent] = append(m.all, p), append(m.trainable[l.module], p), append(m.byExtent[l.extent], p)
	return p
}

// unsplit is how much larger than its tensor a block can be. PyTorch does not split off a smaller rest of a large block.
const unsplit = 1 << 20

// fits reports whether a block can be the gradient of one of the parameters. It does not look at the layer.
func (p *parameters) fits(l look) bool {
	agree := func(a, b string) bool { return a == b || a == "" || b == "" }
	smaller, larger := min(p.size, l.size), max(p.size, l.size)
	return p.device == l.device && agree(p.dtype, l.dtype) && agree(p.extent, l.extent) &&
		(smaller == larger || smaller > unsplit && larger-smaller <= unsplit)
}

// candidates returns the parameters whose gradients the blocks of a backward pass's account may be.
func (m *model) candidates(number int, a *snapshot.Sample, op string) []*parameters {
	l := look{
		module: a.Labels.Get(event.ModuleLabel), device: a.Device, size: a.Allocated.Bytes / max(a.Allocated.Objects, 1),
		dtype: a.Labels.Get(event.DTypeLabel), extent: extentOf(a.Labels.Get(event.ShapeLabel)),
	}
	pool := m.trainable[l.module]
	switch {
	case op == "AccumulateGrad" && l.module == "":
		pool = m.all // this op makes nothing but gradients, and belongs to no layer
	case !m.owners[l.module] && l.extent != "":
		pool = m.byExtent[l.extent] // the layer uses another's parameter, as with tied weights
	case !m.owners[l.module] && l.module == "" && len(m.gradientsIn) == 0:
		pool = m.all // only the size is known
	}
	found := slices.Clone(m.gradientsIn[number])
	for _, p := range pool {
		if p.fits(l) && !slices.Contains(m.gradientsIn[number], p) {
			found = append(found, p)
		}
	}
	return found
}

// extentOf returns a shape in a form that a transpose does not change. It is empty if the shape is not known exactly.
func extentOf(shape string) string {
	sizes := strings.Split(shape, "x")
	if slices.ContainsFunc(sizes, func(size string) bool { _, err := strconv.Atoi(size); return err != nil }) {
		return ""
	}
	sizes = append(slices.DeleteFunc(sizes, func(size string) bool { return size == "1" }), "1")
	slices.Sort(sizes)
	return strings.Join(sizes, "x")
}
