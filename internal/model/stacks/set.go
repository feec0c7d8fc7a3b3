package stacks

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
)

// Whole is a named stack with all its frames.
type Whole struct {
	Locations []*Location
	Op        string // as the source reported it
}

// Set holds named stacks by their ID. It is for one goroutine.
type Set struct {
	whole []Whole
	shown []*Stack
	full  map[event.StackID]*Stack
	as    map[recategorized]*Stack
	// cached is by the leaf and the stack beneath it.
	cached map[[2]*Stack]*Stack
	within map[*Location]Within
	// starts has the first ID of each recording that was appended.
	starts []event.StackID
	presenter
}

type recategorized struct {
	stack    *Stack
	category string
}

// NewSet returns an empty set.
func NewSet() *Set {
	return &Set{
		full: map[event.StackID]*Stack{}, as: map[recategorized]*Stack{}, cached: map[[2]*Stack]*Stack{}, within: map[*Location]Within{},
		presenter: newPresenter(),
	}
}

// Add gives a stack the next ID.
func (s *Set) Add(w Whole) { s.whole, s.shown = append(s.whole, w), append(s.shown, nil) }

// AddFrom adds the stacks of another set, starting with the given ID.
func (s *Set) AddFrom(other *Set, first int) {
	s.whole = append(s.whole, other.whole[first:]...)
	s.shown = append(s.shown, make([]*Stack, other.Len()-first)...)
}

// Append adds the stacks of another recording, and returns the ID of the first. They stay apart from those
// that the set already has, even if a Pool has given them the same locations.
func (s *Set) Append(other *Set) (first event.StackID) {
	first = event.StackID(s.Len())
	s.starts = append(s.starts, first)
	s.AddFrom(other, 0)
	return first
}

// Len returns how many stacks there are.
func (s *Set) Len() int { return len(s.whole) }

// Whole returns a stack as it was added.
func (s *Set) Whole(id event.StackID) Whole { return s.whole[id] }

// Stack returns a stack as users see it.
func (s *Set) Stack(id event.StackID) *Stack {
	if s.shown[id] == nil {
		recording, _ := slices.BinarySearch(s.starts, id+1)
		s.shown[id] = s.present(s.whole[id].Locations, s.whole[id].Op, recording)
	}
	return s.shown[id]
}

// Of returns the stack under which users see some memory.
func (s *Set) Of(o event.Origin) *Stack {
	if o.Class == event.Cached {
		return s.Cached(o, s.Stack(o.Stack))
	}
	if synthetic := Synthetic(o); synthetic != nil {
		return synthetic
	}
	stack := s.Stack(o.Stack)
	if stack.Op != "" && o.Labels.Get(event.ModuleClassLabel) != "" && isLayersOp(stack) {
		return s.As(stack, Activations)
	}
	return stack
}

// Cached returns the stack that made some arenas, with the leaf of their cached bytes.
func (s *Set) Cached(o event.Origin, made *Stack) *Stack {
	key := [2]*Stack{Synthetic(o), made}
	if s.cached[key] == nil {
		s.cached[key] = &Stack{Locations: slices.Concat(key[0].Locations, made.Locations)}
	}
	return s.cached[key]
}

// Full is like Stack, but hides no frame.
func (s *Set) Full(id event.StackID) *Stack {
	if s.full[id] == nil {
		s.full[id] = &Stack{Locations: s.whole[id].Locations, Category: s.Stack(id).Category, Op: s.Stack(id).Op}
	}
	return s.full[id]
}

// As returns a stack with another category than its frames suggest.
func (s *Set) As(stack *Stack, category string) *Stack {
	if stack.Category == category {
		return stack
	}
	key := recategorized{stack, category}
	if s.as[key] == nil {
		s.as[key] = &Stack{Locations: stack.Locations, Category: category, Op: stack.Op}
	}
	return s.as[key]
}
