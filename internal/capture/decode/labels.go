package decode

import (
	"math/bits"

	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// Each shape makes an account. So only the first shapes of a site are exact, and in later ones a
// dimension that has varied there is written as *. A site in a module gets fewer, because every layer
// has one.
const (
	maxShapes         = 32
	maxShapesInModule = 8
	// maxShapedSites bounds the sites of one process that get shapes.
	maxShapedSites = 1 << 17
)

// shapeLabels are the labels for a shape, or for all that differ from it only in some dimensions.
type shapeLabels struct {
	shape  wire.Shape
	varied uint8 // bit n stands for dimension n
	labels event.Labels
}

// label gives an allocation that has its stack the labels of its call. In a backward pass it also
// completes the stack.
func (p *process) label(c *wire.Call, e *event.Event) {
	if !c.HasLabels {
		return
	}
	at := site{e.Stack, p.started.Modules.Module(c.Labels.Module)}
	if at.module == nil && p.started.Modules.GaveUp() {
		p.warn(warnings.MissingFrames.New("some memory has no module label, because modules changed too often to be named").About(p.identity.Name))
	}
	if c.Labels.NodeThread != 0 {
		at = p.backwardSite(c, at)
	}
	p.autograd.note(&c.Labels, at, false)
	e.Stack = at.stack
	switch {
	case e.Arena: // it will hold the tensors of many modules
	case e.OnDevice() && fills(&c.Labels.Shape, e):
		e.Labels = p.labelsWithShape(at, &c.Labels.Shape)
	default:
		e.Labels = at.module.Labels()
	}
}

// fills reports whether a tensor is what an allocation is for.
func fills(shape *wire.Shape, e *event.Event) bool {
	if !shape.Known {
		return false
	}
	bytes := allocators.TorchDType(int(shape.DType)).Bytes
	for _, size := range shape.Sizes[:shape.Rank] {
		var overflow uint64
		if overflow, bytes = bits.Mul64(bytes, size); overflow != 0 {
			return false
		}
	}
	if e.Allocator != allocators.PyTorch {
		return bytes != 0 && bytes == e.Size
	}
	// PyTorch rounds up to 512 bytes or to a power of two, and does not split a small rest off a large block.
	return bytes != 0 && bytes <= e.Size && e.Size-bytes <= max(bytes, 512)
}

func (p *process) labelsWithShape(at site, shape *wire.Shape) event.Labels {
	known := p.shapes[at]
	for i := range known {
		if known[i].shape == *shape && known[i].varied == 0 {
			return known[i].labels
		}
	}
	if known == nil && len(p.shapes) >= maxShapedSites {
		return at.module.Labels()
	}
	exact := maxShapes
	if at.module != nil {
		exact = maxShapesInModule
	}
	next := shapeLabels{shape: *shape}
	if len(known) >= exact {
		next.varied = variedDimensions(known, shape)
		for i := exact; i < len(known); i++ {
			if k := &known[i]; k.shape.DType == shape.DType && k.shape.Rank == shape.Rank && k.varied == next.varied {
				return k.labels
			}
		}
	}
	next.labels = at.module.Labels().With(event.DTypeLabel, allocators.TorchDType(int(shape.DType)).Name).With(event.ShapeLabel, next.text())
	p.shapes[at] = append(known, next)
	return next.labels
}

// variedDimensions returns those in which a shape differs from any of the same rank.
func variedDimensions(known []shapeLabels, shape *wire.Shape) (varied uint8) {
	for i := range known {
		if other := &known[i].shape; other.Rank == shape.Rank {
			for d := range shape.Rank {
				if other.Sizes[d] != shape.Sizes[d] {
					varied |= 1 << d
				}
			}
		}
	}
	return varied
}

func (s *shapeLabels) text() string {
	return holders.ShapeText(s.shape.Sizes[:s.shape.Rank], uint64(s.varied))
}
