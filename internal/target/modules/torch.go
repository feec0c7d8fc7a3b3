package modules

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/target/pyobject"
)

const (
	torchModule = "torch.nn.modules.module.Module"
	// maxItems bounds the work for one answer.
	maxItems     = 1 << 22
	maxTrees     = 64
	maxDepth     = 30
	maxNameBytes = 256
)

// tree has the modules that were inside a root when it was last read. A module does not know its parent,
// and reading a whole model for each of its modules would be slow.
type tree struct {
	root, class uint64
	parents     map[uint64]uint64 // 0 for the root
}

// WalkTorch visits the modules of a model of PyTorch, each with its parent and its key there. Both are 0 for the
// root. The order is that of named_modules(), so that a shared module gets the same one of its paths.
func WalkTorch(r *pyobject.Reader, root uint64, isModule func(uint64) bool, visit func(module, parent, key uint64)) {
	seen := map[uint64]bool{}
	var walk func(module, parent, key uint64, depth int)
	walk = func(module, parent, key uint64, depth int) {
		if seen[module] || depth > maxDepth || len(seen) >= maxModules {
			return
		}
		seen[module] = true
		visit(module, parent, key)
		for key, child := range r.Items(r.Attr(module, "_modules")) {
			if isModule(child) {
				walk(child, module, key, depth+1)
			}
		}
	}
	walk(root, 0, 0, 0)
}

func (q *question) readTree(root uint64) *tree {
	t := &tree{root, q.classOf(root), map[uint64]uint64{}}
	WalkTorch(q.Reader, root, q.isModule, func(module, parent, _ uint64) { t.parents[module] = parent })
	return t
}

func (q *question) classOf(object uint64) uint64 {
	if t := q.TypeOf(object); t != nil && q.References(object) != 0 {
		return t.Address
	}
	return 0
}

func (q *question) isModule(object uint64) bool {
	q.searched++
	t := q.TypeOf(object)
	if t == nil {
		return false
	}
	is, known := q.moduleClasses[t]
	if !known {
		is = t.Is(torchModule)
		q.moduleClasses[t] = is
	}
	return is
}

// follow returns the way from a tree's root to a module as it is now, and the words that it depends
// on. The way is nil if the module is not where it was.
func (q *question) follow(t *tree, module uint64) (way []step, words []uint64) {
	if _, inside := t.parents[module]; !inside || q.classOf(t.root) != t.class {
		return nil, nil
	}
	for ; module != t.root; module = t.parents[module] {
		children, toChildren := q.AttrWords(t.parents[module], "_modules")
		key, toChild := q.KeyWords(children, module)
		name := q.Text(key)
		if name == "" || len(name) > maxNameBytes {
			return nil, nil
		}
		way, words = append(way, step{module, name}), slices.Concat(toChildren, toChild, q.TextWords(key), words)
	}
	way = append(way, step{object: t.root})
	slices.Reverse(way)
	return way, words
}

// locateTorch finds the innermost running module that is a part of the model. Others, such as one that
// forward makes and drops, have no path.
func (n *Names) locateTorch(q *question) []step {
	q.moduleClasses = map[*pyobject.Type]bool{}
	outermost := q.running[len(q.running)-1]
	if !q.isModule(outermost) {
		return nil
	}
	model := n.modelOf(q, outermost)
	if model == nil {
		n.gaveUp.Store(true)
		return nil
	}
	for i, module := range q.running {
		way, words := q.follow(model, module)
		// It may have been added or moved. Looking inside its caller is cheaper than reading the whole model.
		if way == nil && module != outermost && q.maySearch && (model.has(module) || q.readTree(q.running[i+1]).has(module)) {
			model = n.keep(q, q.readTree(model.root))
			way, words = q.follow(model, module)
		}
		if way != nil {
			if q.rely(words...); len(words) > 0 && model.root != outermost {
				q.Facts[0].MayBeFreed = true
			}
			return way
		}
	}
	return nil
}

func (t *tree) has(module uint64) bool {
	_, inside := t.parents[module]
	return inside
}

// modelOf returns the largest tree around a module, or nil. Its root need not be running: a program may call a part
// of a model, and checkpointing reruns single layers.
func (n *Names) modelOf(q *question, module uint64) *tree {
	for _, t := range n.trees {
		if way, _ := q.follow(t, module); way != nil {
			return t
		}
	}
	if !q.maySearch {
		return nil
	}
	best := q.readTree(module)
	seen := []*tree{best}
	for _, candidate := range q.modulesInScope() {
		if !slices.ContainsFunc(seen, func(t *tree) bool { return t.has(candidate) }) {
			t := q.readTree(candidate)
			if seen = append(seen, t); t.has(module) && len(t.parents) > len(best.parents) {
				best = t
			}
		}
	}
	return n.keep(q, best)
}

// modulesInScope returns the modules in the variables of the running functions and in their attributes, and
// those in the functions' globals and in their attributes.
func (q *question) modulesInScope() (found []uint64) {
	seen := map[uint64]bool{}
	consider := func(object uint64) {
		if seen[object] {
			return
		}
		if seen[object] = true; q.isModule(object) {
			found = append(found, object)
		} else if t := q.TypeOf(object); t != nil && t.Name != "module" && q.AsType(object) == nil {
			for _, value := range q.Attrs(object) {
				if q.isModule(value) {
					found = append(found, value)
				}
			}
		}
	}
	for _, frame := range q.frames {
		for _, value := range q.Values(frame) {
			consider(value)
		}
		if globals := q.GlobalsOf(frame); !seen[globals] {
			seen[globals] = true
			for _, value := range q.Items(globals) {
				consider(value)
			}
		}
	}
	return found
}

// keep adds a tree, in place of those that are parts of it or have been freed. The largest comes first.
func (n *Names) keep(q *question, t *tree) *tree {
	n.trees = slices.DeleteFunc(n.trees, func(old *tree) bool {
		q.OthersRenamed = q.OthersRenamed || t.has(old.root) && t.root != old.root
		return t.has(old.root) || q.classOf(old.root) != old.class
	})
	n.trees = append(n.trees[:min(len(n.trees), maxTrees-1)], t)
	slices.SortStableFunc(n.trees, func(a, b *tree) int { return cmp.Compare(len(b.parents), len(a.parents)) })
	return t
}
