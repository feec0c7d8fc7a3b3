package fit

import "math"

// growth is the size of an allocation: fixed + factor × batch^power.
type growth struct{ fixed, factor, power float64 }

func constant(bytes int64) growth { return growth{fixed: float64(bytes), power: 1} }

func (g growth) at(batch int64) int64 {
	scale := float64(batch)
	if g.power != 1 {
		scale = math.Pow(scale, g.power)
	}
	return int64(math.Ceil(min(max(g.fixed+g.factor*scale, 1), maxBlock) - 1e-3))
}

// guess has two growths between which the true one lies. They are equal if the sizes leave no doubt.
type guess [2]growth

func certainly(g growth) guess { return guess{g, g} }

// reading is the size that an allocation had at some batch.
type reading struct{ batch, size int64 }

func (r reading) perSample() float64 { return float64(r.size) / float64(r.batch) }

// padding returns how much of the size the program may not have asked for.
func (r reading) padding() int64 {
	if r.size > maxSmallBlock {
		return min(maxSmallBlock, r.size-maxSmallBlock) + blockStep
	}
	return blockStep
}

// mayBeProportional reports whether two readings have the same size for each sample, if each may be too large by some bytes.
func mayBeProportional(a, b reading, aExcess, bExcess int64) bool {
	return reading{a.batch, a.size - aExcess}.perSample() < b.perSample() && reading{b.batch, b.size - bExcess}.perSample() < a.perSample()
}

// proportional takes the smaller reading for each sample, because an allocator only ever adds to a size.
func proportional(a, b reading) growth {
	return growth{factor: min(a.perSample(), b.perSample()), power: 1}
}

// exactGrowth returns the growth of an allocation if its sizes in two runs show it plainly.
func exactGrowth(small, large reading, isDirect bool) (g growth, ok bool) {
	switch {
	case small.size == large.size:
		return constant(large.size), true
	case isDirect && small.size < large.size && large.perSample() <= small.perSample():
		// No allocator has changed these sizes, so a header or a table can be a part of them.
		factor := float64(large.size-small.size) / float64(large.batch-small.batch)
		return growth{float64(large.size) - factor*float64(large.batch), factor, 1}, true
	default:
		return proportional(small, large), mayBeProportional(small, large, blockStep, blockStep)
	}
}

// paddedGrowth returns the growths that explain two sizes, if the allocator left the rest of a free block on one of them.
func paddedGrowth(small, large reading) (g guess, ok bool) {
	same, scaled := constant(min(small.size, large.size)), proportional(small, large)
	isSame := small.size-small.padding() < large.size && large.size-large.padding() < small.size
	switch isScaled := mayBeProportional(small, large, small.padding(), large.padding()); {
	case isSame && isScaled:
		return guess{same, scaled}, true
	case isSame:
		return certainly(same), true
	default:
		return certainly(scaled), isScaled
	}
}

// oddGrowth is for sizes that nothing explains. The allocation may not grow at all, or as fast as they suggest.
func oddGrowth(small, large reading) guess {
	power := max(1, math.Log(float64(large.size)/float64(small.size))/math.Log(float64(large.batch)/float64(small.batch)))
	const maxPower = 4
	power = min(power, maxPower)
	return guess{constant(large.size), {factor: float64(large.size) / math.Pow(float64(large.batch), power), power: power}}
}
