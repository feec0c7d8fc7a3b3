package query

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/model/event"
)

// LayerSum is the blocks that one layer made, or all the repeats of one layer. The names in JSON are a promise to users.
type LayerSum struct {
	Process *event.Process `json:"-"`
	Device  *event.Device  `json:"-"`

	// Path has a star in place of the number, if Count is more than 1.
	Path  string `json:"path"`
	Count int    `json:"count"`
	// Class is empty if it is not known, or is not the same for all repeats.
	Class      string           `json:"class,omitempty"`
	Bytes      int64            `json:"bytes"`
	Objects    int64            `json:"objects"`
	Categories map[string]int64 `json:"categories"`
}

// IsOutermost reports whether the layer is a model itself, and none of its parts.
func (l *LayerSum) IsOutermost() bool { return l.Path == outermost }

// numbered splits a path such as layers.3.mlp.up_proj at its first number. It drops what is inside of the next part.
var numbered = regexp.MustCompile(`^(|.*?[._/])(\d+)(?:([./][^./]+).*)?$`)

func layerPath(module string) string { return numbered.ReplaceAllString(module, "$1$2$3") }

// repeatsPath returns the path that a layer shares with its repeats. The members of a plain sequence,
// such as features.0 and features.2, repeat each other only if they are alike.
func repeatsPath(layer string) (path string, onlyIfAlike bool) {
	if path = numbered.ReplaceAllString(layer, "$1*$3"); path == "*" {
		return layer, false // a star alone would not tell which layers are meant
	}
	return path, strings.HasSuffix(path, "*")
}

// ByLayer adds up the blocks that have a layer, the largest first. No block is in two rows. Processes and devices stay apart.
func (v View) ByLayer() []LayerSum {
	type key struct {
		*event.Process
		*event.Device
		path, class string
		bytes       int64
	}
	var single, folded []LayerSum
	positions, paths := map[key]int{}, map[string]string{}
	sumAt := func(list *[]LayerSum, k key, path string) *LayerSum {
		if _, known := positions[k]; !known {
			positions[k] = len(*list)
			*list = append(*list, LayerSum{Process: k.Process, Device: k.Device, Path: path, Categories: map[string]int64{}})
		}
		return &(*list)[positions[k]]
	}
	for _, e := range v.In(event.DeviceSpace) {
		module := e.module()
		if module == "" || e.InUse.Bytes <= 0 {
			continue
		}
		if paths[module] == "" {
			paths[module] = layerPath(module)
		}
		l := sumAt(&single, key{Process: e.Process, Device: e.Device, path: paths[module]}, paths[module])
		l.Bytes, l.Objects = l.Bytes+e.InUse.Bytes, l.Objects+e.InUse.Objects
		if l.Categories[cmp.Or(e.Path.Category, string(e.State()))] += e.InUse.Bytes; module == l.Path {
			l.Class = cmp.Or(e.Labels.Get(event.ModuleClassLabel), l.Class)
		}
	}
	clear(positions)
	for _, one := range single {
		path, onlyIfAlike := repeatsPath(one.Path)
		k := key{Process: one.Process, Device: one.Device, path: path}
		if onlyIfAlike {
			k.class, k.bytes = one.Class, one.Bytes
		}
		l := sumAt(&folded, k, one.Path)
		if l.Count++; l.Count == 1 {
			l.Class = one.Class
		} else if l.Path = k.path; l.Class != one.Class {
			l.Class = ""
		}
		l.Bytes, l.Objects = l.Bytes+one.Bytes, l.Objects+one.Objects
		for category, bytes := range one.Categories {
			l.Categories[category] += bytes
		}
	}
	slices.SortStableFunc(folded, func(a, b LayerSum) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path)) })
	return folded
}
