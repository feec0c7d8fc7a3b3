package space

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/vramprof/vramprof/internal/base/safepath"
	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/prologue"
	"github.com/vramprof/vramprof/internal/binary/unwind"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// Module is one program or library, shared by all processes that map it. Its
// file stays readable while it has a user, even if the file is deleted. The users
// are the spaces that map it, the probes on it and the stacks that pass through it.
type Module struct {
	Path  string
	ELF   *elffile.File
	Rules *unwind.Table
	File  *File // nil for the vDSO
	// Sites returns the hooked functions that the module defines.
	Sites func() ([]hooks.Site, error)
	// Framework returns the one whose allocator the module holds, or nil.
	Framework func() *allocators.Framework
	// Autograd is nil unless the module has PyTorch's autograd engine, in a layout that is known.
	Autograd func() *Autograd
	// HasLeakSanitizer reports whether that tool is in the module.
	HasLeakSanitizer func() bool

	users    int
	root     *root // of the first process that mapped it
	mappedAs []mappedID
}

func newModule(path string, elf *elffile.File) *Module {
	m := &Module{Path: path, ELF: elf, Rules: unwind.NewTable(elf), root: &root{}}
	m.Sites = sync.OnceValues(m.findSites)
	m.Framework = sync.OnceValue(func() *allocators.Framework { return allocators.FrameworkIn(path) })
	m.Autograd = sync.OnceValue(m.findAutograd)
	m.HasLeakSanitizer = sync.OnceValue(func() bool { return m.Exports("__lsan_do_leak_check") })
	return m
}

// Exports reports whether the module defines a dynamic symbol. It is fast when the answer is no.
func (m *Module) Exports(name string) bool {
	if !m.ELF.MayExport(name) {
		return false
	}
	found, _ := m.ELF.Exports(name)
	return len(found) > 0
}

// Open opens a regular file by the path that the module's process would use.
func (m *Module) Open(path string) (*os.File, error) {
	return safepath.Open(m.root.folder, path)
}

// vdso is the kernel's library. Every 64-bit process has the same one, so it
// is read from our own memory.
var vdso = sync.OnceValue(func() *Module {
	regions, _ := readRegions("/proc/self/maps", everywhere)
	i := slices.IndexFunc(regions, func(r region) bool { return r.path == vdsoPath })
	if i < 0 {
		return nil
	}
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return nil
	}
	defer memory.Close()
	image := make([]byte, regions[i].end-regions[i].start)
	_, readErr := memory.ReadAt(image, int64(regions[i].start))
	elf, err := elffile.Open(bytes.NewReader(image), int64(len(image)))
	if readErr != nil || err != nil {
		return nil
	}
	return newModule(vdsoPath, elf)
})

// Code returns the first bytes of a hooked function, as they are in the file.
func (m *Module) Code(site hooks.Site, limit uint64) ([]byte, error) {
	if site.Size != 0 {
		limit = min(limit, site.Size)
	}
	return io.ReadAll(m.ELF.At(site.Address, limit))
}

// ProbeOffset returns where in the file a uprobe on a hooked function goes.
func (m *Module) ProbeOffset(site hooks.Site) (uint64, error) {
	code, err := m.Code(site, prologue.Window)
	offset, inFile := m.ELF.Offset(site.Address + uint64(prologue.ProbeOffset(code)))
	if err != nil || !inFile {
		return 0, fmt.Errorf("cannot read the code of %s", site.Hook().Symbol)
	}
	return offset, nil
}

func (m *Module) findSites() ([]hooks.Site, error) {
	sites, err := hooks.Resolve(m.ELF, m.Path)
	for i, site := range sites {
		// From Python 3.13, Py_FinalizeEx only jumps to another function, which Python's own main calls
		// directly. So hook that function. We need none of the arguments.
		if site.Hook().Op != calls.Finalize {
			continue
		}
		code, _ := m.Code(site, prologue.Window)
		if distance, isThunk := prologue.TailJump(code); isThunk {
			target := site.Address + uint64(distance)
			if end, ok := m.Rules.End(target); ok {
				sites[i].Address, sites[i].Size = target, end-target
			}
		}
	}
	if m.File != nil && len(sites) == 0 && !m.ELF.IsProgram() {
		m.File.spare()
	}
	return sites, err
}
