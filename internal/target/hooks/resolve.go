package hooks

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/calls"
)

// Site is a hooked function in one file.
type Site struct {
	Row           int // its index in Table
	Address, Size uint64
	Flaw          Flaw // why it must not be hooked, if so
}

// IsWatched reports whether a source should report the site's calls.
func (s Site) IsWatched() bool { return s.Flaw == "" && s.Hook().When() != 0 }

// Watches reports whether any of the sites reports the calls of an operation.
func Watches(sites []Site, op calls.Op) bool {
	return slices.ContainsFunc(sites, func(s Site) bool { return s.IsWatched() && s.Hook().Op == op })
}

// Hook returns the site's row.
func (s Site) Hook() *calls.Hook { return &Table[s.Row] }

// IsDriver reports whether a file with this soname or base name is libcuda.
func IsDriver(name string) bool { return strings.HasPrefix(name, "libcuda.so") }

// IsCLibrary reports whether a file with this base name is glibc or musl.
func IsCLibrary(name string) bool {
	return hasAnyPrefix(name, []string{"libc.so", "libc-2.", "ld-musl-"})
}

// Resolve finds the table's functions that a file defines, in the table's
// order.
func Resolve(file *elffile.File, path string) ([]Site, error) {
	var sites []Site
	for _, s := range searches(file, path) {
		symbols, err := s.run()
		if err != nil {
			return nil, fmt.Errorf("cannot read its symbols: %w", err)
		}
		var found []Site
		for _, symbol := range symbols {
			// XLA's libraries have stubs of size 0 that only forward to libcudart.
			if symbol.Type != elf.STT_FUNC || symbol.Size == 0 && s.library == calls.Runtime {
				continue
			}
			if site, ok := (inspection{file, symbols}).site(s.library, symbol); ok {
				found = append(found, site)
			}
		}
		if f := allocators.FrameworkOf(s.library); f != nil {
			found = keepScheme(f, found)
		}
		if s.library.IsHost() {
			found = inspection{file: file}.keepSampled(found)
		}
		sites = append(sites, found...)
	}
	slices.SortStableFunc(sites, func(a, b Site) int { return a.Row - b.Row })
	// Aliases share an address, and a call must be reported once.
	seen := map[uint64]bool{}
	return slices.DeleteFunc(sites, func(s Site) bool {
		duplicate := seen[s.Address]
		seen[s.Address] = true
		return duplicate
	}), nil
}

// search describes how to find one library's functions.
type search struct {
	library calls.Library
	find    func(substrings ...string) ([]elffile.Symbol, error)
	// prefixes, if set, are searched for first, and a file without them is skipped. Most
	// files have none of them. Each name costs a pass over a table that can be huge, and
	// the program waits meanwhile.
	prefixes []string
}

func searches(file *elffile.File, path string) []search {
	baseName := filepath.Base(path)
	if IsDriver(file.Soname()) || IsDriver(baseName) {
		return []search{{library: calls.Driver, find: file.Exports}}
	}
	var all []search
	// A static runtime's names are local, and a linker may keep any subset. The
	// largest tables are those of libraries that use the shared one instead.
	if !file.Needs("libcudart") {
		all = append(all, search{calls.Runtime, file.Symbols, []string{"cudaMalloc", "cudaHost"}})
	}
	for _, library := range []calls.Library{calls.Python, calls.Loader, calls.Torch} {
		if slices.ContainsFunc(symbolsOf(library), file.MayExport) {
			all = append(all, search{library: library, find: file.Exports})
		}
	}
	if file.IsProgram() && file.Interpreter() == "" {
		all = append(all, search{library: calls.Loader, find: file.Symbols})
	}
	for _, f := range allocators.Frameworks {
		if f.Files.MatchString(path) || f.InPrograms && file.IsProgram() {
			all = append(all, search{library: f.Library, find: file.Symbols})
		}
	}
	// NVTX is a header, so each library has a copy. The others mark a framework's own work, and not the user's.
	if baseName == "libtorch_python.so" {
		all = append(all, search{library: calls.NVTX, find: file.Symbols})
	}
	if IsCLibrary(baseName) {
		all = append(all, search{library: calls.CLibrary, find: file.Exports})
	}
	return append(all, hostSearches(file, baseName)...)
}

func (s search) run() ([]elffile.Symbol, error) {
	if s.prefixes != nil {
		found, err := s.find(s.prefixes...)
		if !slices.ContainsFunc(found, func(f elffile.Symbol) bool { return hasAnyPrefix(f.Name, s.prefixes) }) {
			return nil, err
		}
	}
	if f := allocators.FrameworkOf(s.library); f != nil {
		return s.find(f.Stems...)
	}
	return s.find(symbolsOf(s.library)...)
}

func symbolsOf(library calls.Library) (names []string) {
	for i := range Table {
		if Table[i].Library == library {
			names = append(append(names, Table[i].Symbol), Table[i].Aliases...)
		}
	}
	return names
}

func hasAnyPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })
}
