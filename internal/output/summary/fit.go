package summary

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/vramprof/vramprof/internal/analysis/fit"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// WriteFit writes the largest batch that fits, and the figures behind it.
func WriteFit(to io.Writer, p *fit.Prediction) error {
	var b strings.Builder
	writeIndented(&b, "", "  ", fitVerdict(p))
	fmt.Fprintf(&b, "  Fixed memory:     %s\n  For each sample:  %s\n", quantity.Bytes(p.Fixed), quantity.Bytes(p.PerSample))
	writeWrapped(&b, "These are for the peak of a large batch"+fitPlace(p.Where)+".")
	// The peak of a small batch is often in the optimizer's step. It deserves a sentence if it is a tenth higher.
	if line := p.Fixed + p.PerSample; p.High > 0 && p.Least > line+line/10 {
		writeWrapped(&b, "No batch needs less than "+quantity.Bytes(p.Least)+fitPlace(p.LeastWhere)+".")
	}
	if p.High > 0 && p.WithoutWaste > p.High+p.High/10 {
		writeWrapped(&b, "The tensors of a batch of "+humanize.Comma(p.WithoutWaste)+" would fit, but the allocator's cache would be too fragmented. "+
			"Expandable segments may help.")
	}
	if p.Cards > 1 {
		owner := "device " + p.Device.Label()
		if p.Process.Rank != "" {
			owner += " of rank " + p.Process.Rank
		}
		writeWrapped(&b, fmt.Sprintf("Of the %d GPUs, %s fills first.", p.Cards, owner))
	}

	card := p.Card
	parts := quantity.Bytes(card.Context) + " context and driver"
	if card.OtherProcesses > 0 {
		parts += ", " + quantity.Bytes(card.OtherProcesses) + " in other processes"
	}
	if card.Reserved > 0 {
		parts += ", " + quantity.Bytes(card.Reserved) + " reserved by the driver"
	}
	writeWrapped(&b, fmt.Sprintf("The card has room for %s, after %s.", quantity.Bytes(card.Room), parts))
	b.WriteString("This assumes:\n")
	for _, assumption := range p.Assumptions {
		writeIndented(&b, "  - ", "    ", assumption)
	}
	_, err := io.WriteString(to, b.String())
	return err
}

func fitVerdict(p *fit.Prediction) string {
	card, low, high := "a card of "+quantity.Bytes(p.Card.Capacity), humanize.Comma(p.Low), humanize.Comma(p.High)
	one := "One sample needs " + quantity.Bytes(p.Least) + fitPlace(p.LeastWhere)
	switch {
	case p.High == 0 && p.Least <= p.Card.Room:
		return fmt.Sprintf("On %s, no batch fits. %s, and the allocator wastes more than the rest.", card, one)
	case p.High == 0:
		return fmt.Sprintf("On %s, no batch fits, so a smaller batch does not help. %s.", card, one)
	case p.Low == 0:
		return fmt.Sprintf("On %s, no batch is sure to fit, and none above %s does. %s.", card, high, one)
	case p.Low == p.High:
		return fmt.Sprintf("On %s, the largest batch is %s.", card, low)
	default:
		return fmt.Sprintf("On %s, the largest batch is between %s and %s.", card, low, high)
	}
}

func fitPlace(s *stacks.Stack) string {
	for _, line := range s.OwnLines(1, " at ") {
		return ", in " + line
	}
	return ""
}
