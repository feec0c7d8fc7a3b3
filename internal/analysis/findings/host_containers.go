package findings

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// growingContainers compares two walks of the Python heap. A container's share is of the resident growth between them.
func growingContainers(inventories []snapshot.Inventory, p *event.Process, period hostPeriod, residentGain float64) (causes []HostCause) {
	own := slices.DeleteFunc(slices.Clone(inventories), func(i snapshot.Inventory) bool { return i.Process != p })
	early, late, ok := walksToCompare(own, period, residentGain)
	if !ok {
		return nil
	}
	rise, before := late.Resident-early.Resident, earlierSelves(early.Containers, late.Containers)
	for _, c := range late.Containers {
		grown := holders.Container{Bytes: c.Bytes - before[c.Path].Bytes, Nodes: c.Nodes - before[c.Path].Nodes}
		if !slices.ContainsFunc(causes, func(c HostCause) bool { return c.IsGraph }) && float64(grown.Nodes*holders.NodeBytes) >= leastHostShare*float64(rise) {
			causes = append(causes, HostCause{Holder: c.Path.String(), IsGraph: true})
		}
		if grown.Bytes > 0 {
			causes = append(causes, HostCause{
				Holder: c.Path.String(), Amount: snapshot.Amount{Objects: c.Objects, Bytes: c.Bytes}, Share: float64(grown.Bytes) / float64(rise),
			})
		}
	}
	return causes
}

// walksToCompare starts from the first walk of the period, because an earlier one would also see imports and loading.
// If that will not do, the walk before it may, unless much of the rise since then came before the period.
func walksToCompare(all []snapshot.Inventory, period hostPeriod, residentGain float64) (early, late snapshot.Inventory, ok bool) {
	const mostRise = 1.5
	first := slices.IndexFunc(all, func(i snapshot.Inventory) bool { return i.Time >= period.from })
	for _, n := range []int{first, first - 1} {
		if n < 0 || n+1 == len(all) {
			continue
		}
		// At the exit, a function may have returned and freed its variables.
		early, late = all[n], slices.MaxFunc(all[n+1:], func(a, b snapshot.Inventory) int {
			return cmp.Or(cmp.Compare(weightOf(&a), weightOf(&b)), cmp.Compare(a.Time, b.Time))
		})
		rise := late.Resident - early.Resident
		if rise >= leastHostGrowth && (n == first || float64(rise) <= mostRise*residentGain) {
			return early, late, true
		}
	}
	return early, late, false
}

// earlierSelves returns what each container of a later walk was in an earlier one. A container's path can change
// between walks, so the new paths are paired by size with those that are gone.
func earlierSelves(early, late []holders.Container) map[holders.Path]holders.Container {
	before := map[holders.Path]holders.Container{}
	for _, c := range early {
		before[c.Path] = c
	}
	gone, added := missingFrom(late, early), missingFrom(early, late)
	for i := range min(len(gone), len(added)) {
		before[added[i].Path] = gone[i]
	}
	return before
}

// missingFrom returns the containers whose paths a walk lacks, the heaviest first.
func missingFrom(walk, containers []holders.Container) []holders.Container {
	missing := slices.DeleteFunc(slices.Clone(containers), func(c holders.Container) bool {
		return slices.ContainsFunc(walk, func(other holders.Container) bool { return other.Path == c.Path })
	})
	slices.SortStableFunc(missing, func(a, b holders.Container) int { return cmp.Compare(b.Weight(), a.Weight()) })
	return missing
}

func weightOf(i *snapshot.Inventory) (total int64) {
	for _, c := range i.Containers {
		total += c.Weight()
	}
	return total
}
