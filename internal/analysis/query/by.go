package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// By says what the frames of a profile's samples are.
type By uint8

// The choices.
const (
	ByStack By = iota
	ByModule
	ByHolder
)

// ByNames has each choice by the name that users give it.
var ByNames = map[string]By{"stack": ByStack, "module": ByModule, "holder": ByHolder}

// These frames stand for a path that is missing.
const (
	noModule  = "[no module]"
	outermost = "[outermost module]"
	freed     = "[freed]"
)

// module returns the path of an entry's layer. A model itself has a class, but an empty path.
func (e *Entry) module() string { return LayerOf(e.Labels).path() }

// Layer is a module's path and class, either of which may be empty.
type Layer struct{ Module, Class string }

// LayerOf returns the layer that some labels name.
func LayerOf(l event.Labels) Layer {
	return Layer{l.Get(event.ModuleLabel), l.Get(event.ModuleClassLabel)}
}

func (l Layer) path() string {
	if l.Module == "" && l.Class != "" {
		return outermost
	}
	return l.Module
}

// Parts returns the frames of a layer in a profile by module, the root first.
func (l Layer) Parts() []string { return strings.Split(cmp.Or(l.path(), noModule), ".") }

// partsBy returns an entry's path, the root first. It returns nil for memory that keeps its synthetic stack.
var partsBy = map[By]func(*Entry) []string{
	ByModule: func(e *Entry) []string {
		if stacks.Synthetic(e.Origin) != nil {
			return nil
		}
		return LayerOf(e.Labels).Parts()
	},
	ByHolder: func(e *Entry) []string {
		switch {
		case e.Holding != nil:
			return e.Holding.Path.Parts()
		case e.State() == snapshot.StateUsed:
			return []string{freed}
		default:
			return nil
		}
	},
}

// Framed returns a view in which each entry's Path has the frames that were asked for. For holders, the view must be that of a Holders.
func (v View) Framed(by By) View {
	if by == ByStack {
		return v
	}
	type key struct{ parts, category, op string }
	paths, locations := map[key]*stacks.Stack{}, map[string]*stacks.Location{}
	v = slices.Clone(v)
	for i := range v {
		parts := partsBy[by](&v[i])
		if parts == nil {
			v[i].Path = cmp.Or(stacks.Synthetic(v[i].Origin), v[i].Path)
			continue
		}
		k := key{strings.Join(parts, "\x00"), v[i].Path.Category, v[i].Path.Op}
		if paths[k] == nil {
			paths[k] = &stacks.Stack{Category: k.category, Op: k.op}
			for _, part := range slices.Backward(parts) {
				if locations[part] == nil {
					locations[part] = &stacks.Location{Frames: []stacks.Frame{{Function: part}}}
				}
				paths[k].Locations = append(paths[k].Locations, locations[part])
			}
		}
		v[i].Path = paths[k]
	}
	return v
}
