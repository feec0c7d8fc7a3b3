package recording

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// names says what the codes of a recording mean. A code is a position in one of these lists.
// So a later vramprof can add a value without a new format, and we can still read its files.
type names struct {
	Allocators []string `cbor:"allocators"`
	Spaces     []string `cbor:"spaces"`
	Classes    []string `cbor:"classes"`
	Kinds      []string `cbor:"kinds"`
	Languages  []string `cbor:"languages"`
}

// maxNames is how many codes a list can have, and maxNameBytes is far above the length of any real name.
const maxNames, maxNameBytes = 256, 128

func (n *names) isTooLarge() bool {
	return n != nil && slices.ContainsFunc([][]string{n.Allocators, n.Spaces, n.Classes, n.Kinds, n.Languages}, func(list []string) bool {
		return len(list) > maxNames || slices.ContainsFunc(list, func(name string) bool { return len(name) > maxNameBytes })
	})
}

// ownNames makes each code equal to the value that we have in memory.
func ownNames() *names {
	return &names{
		Allocators: convert(allocators.Known(), func(d *allocators.Descriptor) string { return d.Name }),
		Spaces:     event.SpaceNames, Classes: event.ClassNames, Kinds: event.KindNames, Languages: stacks.LanguageNames,
	}
}

// decodeName returns the name that a code stands for, and our own value for it, or -1.
func (b *builder) decodeName(code uint8, theirs, ours []string) (name string, value int) {
	if b.check(int(code) < len(theirs)); b.err != nil {
		return "", 0
	}
	return theirs[code], slices.Index(ours, theirs[code])
}

func (b *builder) allocator(code uint8) allocators.ID {
	name, _ := b.decodeName(code, b.names.Allocators, nil)
	if b.err != nil {
		return allocators.CUDA
	}
	return allocators.Named(name)
}

// language takes an unknown one for native code, whose frames get no special treatment.
func (b *builder) language(code uint8) stacks.Language {
	_, value := b.decodeName(code, b.names.Languages, stacks.LanguageNames)
	return stacks.Language(max(value, int(stacks.Native)))
}

// origin returns false for memory in a space or of a class that we do not know. We cannot tell
// what it may be added to, so the caller leaves it out, and a warning says so.
func (b *builder) origin(a account) (o event.Origin, known bool) {
	spaceName, space := b.decodeName(a.Space, b.names.Spaces, event.SpaceNames)
	_, class := b.decodeName(a.Class, b.names.Classes, event.ClassNames)
	if space < 0 || class < 0 {
		w := warnings.NewerRecording.New("memory in the space %.40q is left out, because this version of vramprof does not know it", spaceName)
		if space >= 0 {
			// The totals of a space that we show are then too low.
			w.Level, w.Message = warnings.Incomplete, "some "+spaceName+" memory is left out, because this version of vramprof does not know its class"
		}
		b.leftOut[a.Space] = w.WithFix("use a newer vramprof")
		return o, false
	}
	o = event.Origin{
		Stack: b.stack(a.Stack), Space: event.Space(space), Class: event.Class(class), Allocator: b.allocator(a.Allocator), Arena: a.Arena, Pool: a.Pool,
	}
	if b.check(a.Labels >= 0 && a.Labels < len(b.labelSets) && (!o.Arena || o.Allocator != allocators.CUDA)); b.err != nil {
		return o, false
	}
	o.Labels = b.labelSets[a.Labels]
	if kindName, kind := b.decodeName(a.Kind, b.names.Kinds, event.KindNames); kind >= 0 {
		o.Kind = event.Kind(kind)
	} else {
		o.Labels = o.Labels.With("kind", kindName)
	}
	if a.Device != none {
		o.Device = lookUp(b, b.devices, a.Device)
	}
	return o, true
}

// warningOf takes an unknown level for a serious one.
func warningOf(w warnings.Warning) warnings.Warning {
	if w.Level != warnings.Note && w.Level != warnings.Suspect {
		w.Level = warnings.Incomplete
	}
	return w
}

func labelsOf(pairs [][2]string) (labels event.Labels) {
	// With is fastest for a name that sorts first.
	for _, pair := range slices.Backward(pairs) {
		labels = labels.With(pair[0], pair[1])
	}
	return labels
}

// labelSet returns the number of a set. The empty one is 0, and is not stored.
func (w *Writer) labelSet(labels event.Labels) int {
	return 1 + number(w.labelSets, labels, &w.next.LabelSets, func() (pairs [][2]string) {
		for name, value := range labels.All() {
			pairs = append(pairs, [2]string{name, value})
		}
		return pairs
	})
}
