package heap

import (
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/target/pyobject"
)

const (
	anyItem     = "[*]"
	handledPart = "{exception being handled}"
)

// fixedParts has the ways of referring whose part is always the same. Those that are missing add no part.
var fixedParts = [vias]string{
	pyobject.Element: anyItem, pyobject.Flat: ".flat" + anyItem, pyobject.Key: "{key}", pyobject.Class: ".__class__",
	pyobject.Contents: ".cell_contents", pyobject.PerThread: "{per thread}", pyobject.Handled: handledPart,
	pyobject.Internal: "{internal}",
}

// functionParts has the ways whose part ends with the name of a function.
var functionParts = [vias]string{pyobject.Temporary: "temporary value in", pyobject.Globals: "globals of", pyobject.Locals: "locals of"}

// part returns what a link adds to the path of the node that it leaves.
func (n *namer) part(from id, l link) string {
	objects, label := n.source.objects, n.labels.at(l.label)
	object, before := n.nodes.at(from).address, n.place(from).last
	switch l.via {
	case viaFramework, viaRoot:
		return label.name
	case viaModule:
		if name := objects.Text(label.key); !slices.ContainsFunc(strings.Split(name, "."), func(s string) bool { return !IsName(s) }) {
			return name
		}
		return "sys.modules" + anyItem
	case pyobject.Value:
		return n.item(from, label.key, l.to)
	case pyobject.Attribute:
		return n.words.attribute(object, label.key, n.nodes.at(l.to).address)
	case pyobject.Field:
		if IsName(label.name) {
			return "." + label.name
		}
		return "{attribute}"
	case pyobject.Local:
		return "{local " + title(objects.VariableName(label.key, int(label.index))) + " in " + title(objects.FunctionName(label.key)) + "}"
	case pyobject.Temporary, pyobject.Globals, pyobject.Locals:
		return "{" + functionParts[l.via] + " " + title(objects.FunctionName(label.key)) + "}"
	case pyobject.Cache:
		return "{lru_cache of " + title(objects.Text(objects.Attr(object, "__qualname__"))) + "}"
	case pyobject.Element:
		if before.via == pyobject.Closure {
			return n.closureVariable(object, n.labels.at(before.label).key, n.nodes.at(l.to).address)
		}
	case pyobject.Contents: // the cell of a variable is that variable
		if before.via == pyobject.Local || n.place(n.parent(from)).last.via == pyobject.Closure {
			return ""
		}
	case pyobject.Guess:
		// The path already ends with the name of the class if the object is its root.
		if t := objects.TypeOf(object); t != nil && before.via != pyobject.Guess && n.parent(from) != 0 {
			return "{inside " + title(t.ShortName()) + "}"
		}
	}
	return fixedParts[l.via]
}

func (n *namer) parent(of id) id { return n.tree.branches[of].parent }

// item returns the part for a value in a dict. That depends on what the dict is to its owner.
func (n *namer) item(dict id, key uint64, value id) string {
	before, owner := n.place(dict).last, n.parent(dict)
	switch {
	case before.via == viaMain:
		if name := n.words.name(key); name != "" {
			return name
		}
		return "globals()" + anyItem
	case before.via == pyobject.AttrDict:
		return n.words.attribute(n.nodes.at(owner).address, key, n.nodes.at(value).address)
	case before.via == viaLayer:
		return n.words.layer(n.nodes.at(owner).address, n.labels.at(before.label).name, key)
	case before.via == pyobject.Cache || before.via == pyobject.Guess: // the keys are arguments, or could be
		return anyItem
	case before.via == pyobject.PerThread:
		return ""
	case before.via == pyobject.Value && n.place(owner).last.via == pyobject.PerThread:
		if name := n.words.name(key); name != "" {
			return "." + name
		}
		return ".__dict__" + anyItem
	}
	return n.words.key(n.nodes.at(dict).address, key)
}

func (n *namer) closureVariable(cells, code, cell uint64) string {
	objects := n.source.objects
	index := -objects.Len(cells)
	for element := range objects.Elements(cells) {
		if element == cell {
			break
		}
		index++
	}
	return "{closure " + title(objects.VariableName(code, index)) + " of " + title(objects.FunctionName(code)) + "}"
}
