package symbolizer

import (
	"encoding/binary"
	"fmt"
	"path/filepath"

	"github.com/vramprof/vramprof/internal/binary/symbols"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/jit"
	"github.com/vramprof/vramprof/internal/target/space"
)

func setKind(l *stacks.Location, kind jit.Kind) {
	if l.Wrapper = kind == jit.JuliaWrapper; kind == jit.JuliaFunction {
		l.Language = stacks.Julia
	}
}

// Symbolizer finds the function names and lines for the stacks of a table. The first lookup in each file is
// slow, so it must not run on the goroutine that handles events.
type Symbolizer struct {
	table     *Table
	shared    Files
	files     Files
	locations []*stacks.Location // by site
	ops       []string           // by site; a site that has one is not a frame
	*stacks.Set
}

type symbolFile struct {
	*stacks.File
	symbols     *symbols.Table
	symbolizers int
}

// Files holds the symbol tables that symbolizers have open. Symbolizers that share it must not run
// concurrently.
type Files map[*space.Module]*symbolFile

// New returns a symbolizer for a table.
func New(table *Table, shared Files) *Symbolizer {
	return &Symbolizer{table: table, shared: shared, files: Files{}, Set: stacks.NewSet()}
}

// Update symbolizes the stacks that have been added to the table since the last call.
func (y *Symbolizer) Update() {
	sites, keys := y.table.since(len(y.locations), y.Len())
	byModule := map[*space.Module][]*stacks.Location{}
	for _, s := range sites {
		location := &stacks.Location{Address: s.address, Frames: []stacks.Frame{{Function: s.label}}}
		if s.language != stacks.Native {
			location.Language, location.Frames[0] = s.language, s.frame
		}
		if s.code.Known() {
			location.Frames = s.code.Frames()
			setKind(location, s.code.Kind())
		}
		y.locations, y.ops = append(y.locations, location), append(y.ops, s.op)
		if s.module != nil {
			byModule[s.module] = append(byModule[s.module], location)
		}
	}
	for module, locations := range byModule {
		y.symbolize(module, locations)
	}
	for _, key := range keys {
		whole := make([]*stacks.Location, 0, len(key)/4)
		var op string
		for key := []byte(key); len(key) > 0; key = key[4:] {
			if site := binary.LittleEndian.Uint32(key); y.ops[site] != "" {
				op = y.ops[site]
			} else {
				whole = append(whole, y.locations[site])
			}
		}
		y.Add(stacks.Whole{Locations: whole, Op: op})
	}
}

func (y *Symbolizer) symbolize(module *space.Module, locations []*stacks.Location) {
	file := y.shared[module]
	if file == nil {
		file = &symbolFile{
			File:    &stacks.File{Path: module.Path, BuildID: module.ELF.BuildID(), IsProgram: module.ELF.IsProgram()},
			symbols: symbols.New(module.ELF, module.Path, module.Open),
		}
		// The C library is in every stack, and decompressing its line table would be most of a short run's
		// cost.
		file.symbols.NamesOnly = hooks.IsCLibrary(filepath.Base(module.Path))
		file.IsPython = cpython.HoldsInterpreter(module.ELF)
		file.IsJulia = jit.IsJuliaImage(module.ELF)
		y.shared[module] = file
	}
	if y.files[module] == nil {
		y.files[module] = file
		file.symbolizers++
	}
	addresses := make([]uint64, len(locations))
	for i, location := range locations {
		addresses[i] = location.Address
	}
	named := file.symbols.Lookup(addresses)
	if module.IsRewritten() {
		clear(named) // the file now holds different code
	}
	for i, frames := range named {
		if file.IsJulia {
			setKind(locations[i], jit.NameJulia(frames))
		}
		if len(frames) == 0 {
			frames = make([]stacks.Frame, 1)
		}
		for j := range frames {
			if frames[j].Function == "" {
				frames[j].Function = fmt.Sprintf("%s+%#x", filepath.Base(module.Path), addresses[i])
			}
		}
		locations[i].File, locations[i].Frames = file.File, frames
	}
}

// Close releases the files of the symbolizer and its table. The stacks that have
// been symbolized stay, but Update must not be called again.
func (y *Symbolizer) Close() {
	for module, file := range y.files {
		if file.symbolizers--; file.symbolizers == 0 {
			file.symbols.Close()
			delete(y.shared, module)
		}
	}
	clear(y.files)
	y.table.modules.Release()
}
