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
	// Callers has the frames outside that call, or else all frames, innermost first.
	Callers []Frame
	// Key is the same for equal Callers. Users is that of the callers from the innermost line of the user's own scripts.
	Key, Users Key
}

// Scopes finds the scopes of stacks. It remembers each location, because matching one is slow.
type Scopes map[*Location]Within

// Of returns a stack's scope.
func (known Scopes) Of(s *Stack) (scope Scope) {
	outside := 0
	for i, l := range s.Locations {
		within := known.at(l)
		if within == InModel && scope.Within&InModel == 0 && i > 0 {
			scope.InHook = !layerCode.matches("", s.Locations[i-1].Frames[0].Function)
		}
		if scope.Within |= within; within&(InModel|InGeneration|InBackward) != 0 {
			scope.Outermost, outside = within, i+1
		}
	}
	callers := Stack{Locations: s.Locations[outside:]}
	scope.Callers, scope.Key = callers.Frames(), callers.KeyOfFrames()
	for _, frame := range scope.Callers[max(callers.Own(), 0):] {
		scope.Users = scope.Users.with(frame)
	}
	return scope
}

func (known Scopes) at(l *Location) Within {
	within, isKnown := known[l]
	if isKnown {
		return within
	}
	frame := l.Frames[0]
	for _, rule := range withinRules {
		if slices.ContainsFunc(rule.patterns, func(p pattern) bool { return p.matches(frame.File, frame.Function) }) {
			within |= rule.within
		}
	}
	known[l] = within
	return within
}

var concatenation = named(`^at::_ops::(cat|stack|constant_pad_nd|resize_)::call|^(jit.)?_?(?i:concat\w*|append|[hv]stack)\b`)

// Concatenates reports whether a stack is that of a framework's function that joins arrays.
func (w Whole) Concatenates() bool {
	return concatenation.matches("", w.Op) || slices.ContainsFunc(w.Locations, func(l *Location) bool {
		return slices.ContainsFunc(l.Frames, func(f Frame) bool { return concatenation.matches(f.File, f.Function) })
	})
}
