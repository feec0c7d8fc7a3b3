package jsonreport

import (
	"io"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

type diffJSON struct {
	SchemaVersion int                  `json:"schema_version"`
	Before        comparedJSON         `json:"before"`
	After         comparedJSON         `json:"after"`
	ChangeBytes   int64                `json:"change_bytes"`
	Categories    []categoryChangeJSON `json:"categories"`
	Layers        []layerChangeJSON    `json:"layers"`
	Sizes         []sizeChangeJSON     `json:"sizes"`
	Stacks        []stackChangeJSON    `json:"stacks"`
}

type amountJSON struct {
	Objects int64 `json:"objects"`
	Bytes   int64 `json:"bytes"`
}

type comparedJSON struct {
	amountJSON
	Incomplete []string `json:"incomplete"`
	Notes      []string `json:"notes"`
}

type changeJSON struct {
	Before      amountJSON `json:"before"`
	After       amountJSON `json:"after"`
	ChangeBytes int64      `json:"change_bytes"`
}

type categoryChangeJSON struct {
	Category string `json:"category"`
	changeJSON
}

type layerChangeJSON struct {
	Path  string `json:"path"`
	Count int    `json:"count"`
	changeJSON
}

type sizeChangeJSON struct {
	BlockBytes uint64 `json:"block_bytes"`
	changeJSON
}

type stackChangeJSON struct {
	changeJSON
	Category      string      `json:"category,omitempty"`
	Op            string      `json:"op,omitempty"`
	MovedFromLine int         `json:"moved_from_line,omitempty"`
	Stack         []frameJSON `json:"stack,omitempty"`
}

// WriteDiff writes the difference between two jobs for programs to read.
func WriteDiff(w io.Writer, d *query.Difference) error {
	return encode(w, diffJSON{
		SchemaVersion: schemaVersion, ChangeBytes: d.Bytes(),
		Before: comparedOf(d.Before, d.BeforeWarnings), After: comparedOf(d.After, d.AfterWarnings),
		Categories: convert(d.Categories, func(c query.CategoryChange) categoryChangeJSON {
			return categoryChangeJSON{c.Category, changeOf(c.Change)}
		}),
		Layers: convert(d.Layers, func(l query.LayerChange) layerChangeJSON {
			return layerChangeJSON{l.Path, l.Count, changeOf(l.Change)}
		}),
		Sizes: convert(d.Sizes, func(s query.SizeChange) sizeChangeJSON { return sizeChangeJSON{s.Size, changeOf(s.Change)} }),
		Stacks: convert(d.Stacks, func(s query.StackChange) stackChangeJSON {
			return stackChangeJSON{changeOf(s.Change), s.Category, s.Stack.Op, s.MovedFrom, framesOf(s.Stack)}
		}),
	})
}

func comparedOf(peak snapshot.Amount, list warnings.List) comparedJSON {
	return comparedJSON{amountJSON(peak), convert(list.Serious(), warnings.Warning.Text), convert(list.Only(warnings.Note), warnings.Warning.Text)}
}

func changeOf(c query.Change) changeJSON {
	return changeJSON{amountJSON(c.Before), amountJSON(c.After), c.Bytes()}
}

// convert never returns nil, which JSON would show as null.
func convert[T, J any](rows []T, of func(T) J) []J {
	all := make([]J, len(rows))
	for i, row := range rows {
		all[i] = of(row)
	}
	return all
}
