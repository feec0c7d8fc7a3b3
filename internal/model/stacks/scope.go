package stacks

import "slices"

// Within is a set of the kinds of call that a stack is inside.
type Within uint8

// The kinds of call that have loops of their own, whose turns are not the program's steps.
const (
	// InModel is a call of a model or layer. It loops over layers.
	InModel Within = 1 << iota
	// InGeneration is a call of generate(). It loops over tokens.
	InGeneration
	// InBackward is a backward pass.
	InBackward
	// InLoading is a library's function that loads weights.
	InLoading
	// InGathering is a library's function that gathers the results of many batches, and returns them.
	InGathering
)

var withinRules = []struct {
	within   Within
	patterns []pattern
}{
	{InModel, layerCalls},
	{InGeneration, []pattern{both(`/transformers/generation/utils\.py$`, `\bgenerate$`)}},
	{InBackward, []pattern{named(`^\[backward pass\]$`)}},
	{InLoading, []pattern{
		inFile(`/torch/serialization\.py$|/safetensors/|/transformers/core_model_loading\.py$|/accelerate/(utils/modeling|big_modeling)\.py$`),
		both(`-packages/`, `\b(from_pretrained|load_state_dict|load_weights|load_model)$`),
	}},
	{InGathering, []pattern{both(`-packages/`, `\b(predict|evaluation_loop|prediction_loop|SentenceTransformer\.encode)$`)}},
}

var layerCode = named(`\b(forward|call)$`)

// Scope says where in a program's loops a stack is.
type Scope struct {
	Within Within
	// Outermost is the outermost call of a model, of generate() or of a backward pass, or 0.
	Outermost Within
	// InHook says that the innermost layer was running a hook, and not its own code.
	InHook bool
	// inner is how many of the stack's locations are that call, or inside it.
	inner int32
	stack *Stack
}

// Callers returns the frames outside the outermost call, or else all frames.
func (s Scope) Callers() *Stack {
	if s.inner == 0 {
		return s.stack
	}
	return &Stack{Locations: s.stack.Locations[s.inner:]}
}

// Key is the same for equal Callers.
func (s Scope) Key() Key { return s.Callers().keyOfLocations() }

// Users is the Key of the callers from the innermost line of the user's own scripts.
func (s Scope) Users() Key {
	callers := s.Callers()
	if own := callers.Own(); own > 0 {
		return callers.keyFrom(own)
	}
	return callers.keyOfLocations()
}

// ScopeOf returns the scope of a stack of the set.
func (s *Set) ScopeOf(stack *Stack) Scope {
	scope := Scope{stack: stack}
	for i, l := range stack.Locations {
		within := s.withinAt(l)
		if within == InModel && scope.Within&InModel == 0 && i > 0 {
			scope.InHook = !layerCode.matches("", stack.Locations[i-1].Frames[0].Function)
		}
		if scope.Within |= within; within&(InModel|InGeneration|InBackward) != 0 {
			scope.Outermost, scope.inner = within, int32(i+1)
		}
	}
	return scope
}

// withinAt remembers each location, because matching one is slow.
func (s *Set) withinAt(l *Location) Within {
	within, isKnown := s.within[l]
	if isKnown {
		return within
	}
	frame := l.Frames[0]
	for _, rule := range withinRules {
		if slices.ContainsFunc(rule.patterns, func(p pattern) bool { return p.matches(frame.File, frame.Function) }) {
			within |= rule.within
		}
	}
	s.within[l] = within
	return within
}

var concatenation = named(`^at::_ops::(cat|stack|constant_pad_nd|resize_)::call|^(jit.)?_?(?i:concat\w*|append|[hv]stack)\b`)

// Concatenates reports whether a stack is that of a framework's function that joins arrays.
func (w Whole) Concatenates() bool {
	return concatenation.matches("", w.Op) || slices.ContainsFunc(w.Locations, func(l *Location) bool {
		return slices.ContainsFunc(l.Frames, func(f Frame) bool { return concatenation.matches(f.File, f.Function) })
	})
}
