// Package hooks finds the functions that vramprof watches in a program's files.
package hooks

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/calls"
)

// Table holds every hooked function. Both sources read it, and a record names its row by index.
var Table = func() []calls.Hook {
	table := slices.Clone(calls.Common)
	for _, f := range allocators.Frameworks {
		table = append(table, f.Hooks...)
	}
	return table
}()
