package heap

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/target/pyobject"
)

// maxMains bounds the dicts that are taken for the globals of __main__.
const maxMains = 4

func (s *source) findMains() {
	s.objects.Scan(s.objects.Item(s.interpreter.Modules, "__main__"), func(ref pyobject.Ref) bool {
		if ref.Via == pyobject.AttrDict {
			s.mains = append(s.mains, ref.Target)
		}
		return false
	})
	seen := map[uint64]bool{}
	for _, t := range s.threads {
		for _, call := range t.Calls {
			if !seen[call.Globals] && !s.isMain(call.Globals) && len(s.mains) < maxMains &&
				s.objects.Text(s.objects.Item(call.Globals, "__name__")) == "__main__" {
				s.mains = append(s.mains, call.Globals)
			}
			seen[call.Globals] = true
		}
	}
}

func (s *source) isMain(dict uint64) bool { return slices.Contains(s.mains, dict) }

// root passes on a root that has a fixed name.
func (s *source) root(target uint64, name string, cost uint16, strength strength) bool {
	return s.emit(reference{Ref: pyobject.Ref{Target: target, Via: viaRoot, Name: name}, cost: cost, strength: strength})
}

func (s *source) threadRoots() {
	for _, t := range s.threads {
		for _, call := range t.Calls {
			cost := uint16(userFrameCost)
			if stacks.Python.IsInstalled(s.objects.FileName(call.Code)) {
				cost = libraryFrameCost
			}
			s.emit(fromPython(call.Ref, cost))
		}
		for _, exception := range t.Exceptions {
			s.root(exception, handledPart, costs[pyobject.Handled], counted)
		}
		s.root(t.Context, "{context variables}", Dear, counted)
		s.root(t.Dict, "{state of a thread}", 2*Dear, counted)
	}
}

func (s *source) moduleRoots() {
	for i, dict := range s.mains {
		s.emit(reference{Ref: pyobject.Ref{Target: dict, Via: viaMain}, cost: uint16(i) * runnerCost, strength: borrowed})
	}
	sys := s.objects.Item(s.interpreter.Modules, "sys")
	for name, module := range s.objects.Items(s.interpreter.Modules) {
		cost := costs[viaModule]
		if module == sys {
			cost = sysCost
		}
		if !s.emit(reference{Ref: pyobject.Ref{Target: module, Via: viaModule, Key: name}, cost: cost, strength: borrowed}) {
			return
		}
	}
}

func (s *source) stackRoots() {
	for _, t := range s.threads {
		for _, call := range t.Calls {
			s.objects.Leftovers(call, func(object uint64) bool {
				class := s.objects.TypeOf(object)
				return class == nil || s.claim(class) == nil || s.root(object, "{probably a temporary value}", Normal, weak)
			})
		}
	}
	for _, f := range s.frameworks {
		if f.Roots != nil {
			f.Roots(&s.visit)
		}
	}
}

// isWhereItWas reports whether all threads run the same instructions as in another reading.
func (s *source) isWhereItWas(before []pyobject.Thread) bool {
	return slices.EqualFunc(s.threads, before, func(a, b pyobject.Thread) bool { return slices.Equal(a.Calls, b.Calls) })
}
