package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const (
	// notableShare is the share of a peak, as a divisor, from which a part is worth a sentence or advice.
	notableShare = 10
	maxPeakNotes = 2
)

// peakNote is a part of a peak, with a sentence about it.
type peakNote struct {
	bytes int64
	text  string
}

// notes returns sentences about the largest parts of the peak that do not last.
func (u *footprint) notes() (sentences []string) {
	say := func(bytes int64, format string, more ...any) peakNote {
		return peakNote{bytes, fmt.Sprintf(format, append([]any{quantity.Bytes(bytes)}, more...)...)}
	}
	buffer, function := u.temporaryBuffers(), "a compiled function"
	if len(buffer) == 1 && jitted(&buffer[0]) != "" {
		function = "the jitted " + jitted(&buffer[0])
	}
	all := []peakNote{
		say(usedIn(u.foreachTemporaries()), "%s of it is temporaries of step(), which updates all parameters at once."),
		say(usedIn(buffer), "%s of it is the temporary buffer of %s.", function),
		say(u.replacedState(), "The old and the new state are both alive, %s each."),
		say(usedIn(u.uploads().Where(func(e *query.Entry) bool { return u.shows(e, inDataSet) })), "%s of it is the whole data set."),
		say(usedIn(u.in(stacks.Activations)), "%s of it is activations%s.", u.mainActivations()),
		u.cacheNote(),
		say(usedIn(u.streamWorkspaces()), "%s of it is cuBLAS workspaces: PyTorch keeps one for each stream. That is not a leak."),
	}
	slices.SortStableFunc(all, func(a, b peakNote) int { return cmp.Compare(b.bytes, a.bytes) })
	for _, note := range all[:maxPeakNotes] {
		if note.bytes > 0 && note.bytes*notableShare >= u.bytes() {
			sentences = append(sentences, note.text)
		}
	}
	return sentences
}

// mainActivations returns the end of a sentence that names the layer with most of the activations, if there is one.
func (u *footprint) mainActivations() string {
	all := u.in(stacks.Activations)
	layers := all.ByLayer()
	switch {
	case len(layers) == 0 || 2*layers[0].Bytes <= usedIn(all) || strings.HasPrefix(layers[0].Path, "["):
		return ""
	case layers[0].Count > 1:
		return ", mostly of the layers " + layers[0].Path
	}
	return ", mostly of the layer " + layers[0].Path
}

// cacheNote leaves out the copy that a cache makes of one of its tensors, to add a token to it.
func (u *footprint) cacheNote() peakNote {
	cache := u.in(stacks.KVCache)
	bytes := usedIn(cache)
	// Keys and values come in pairs.
	if count := cache.Totals().Used.Objects; count > 2 && count%2 == 1 && u.ever().has(inCacheAppend) {
		return peakNote{bytes, fmt.Sprintf("The KV cache takes %s, and a copy of one of its tensors %s more.", quantity.Bytes(bytes-bytes/count), quantity.Bytes(bytes/count))}
	}
	return peakNote{bytes, fmt.Sprintf("The KV cache takes %s.", quantity.Bytes(bytes))}
}

// worthAdvice is the least saving for which a run that fits gets advice.
const worthAdvice = 128 << 20

func (u *footprint) isWorth(saving int64) bool {
	return saving >= worthAdvice && saving*notableShare >= u.bytes()
}

// peakAdvice has only what costs next to nothing.
func (u *footprint) peakAdvice() []Advice {
	return slices.DeleteFunc(slices.Concat(advise(freeRemedies, &demand{footprint: u}), advise(workspaceRemedies, u)), func(a Advice) bool { return !u.isWorth(a.SavesBytes) })
}
