package space

import (
	"encoding/binary"
	"io"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/prologue"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// Export returns where in the process one of the file's dynamic symbols is.
func (m *Mapping) Export(name string) (address uint64, found bool) {
	symbol, found := m.export(name)
	return symbol.Address + m.Bias, found
}

func (m *Mapping) export(name string) (elffile.Symbol, bool) {
	if m.Module != nil && m.Module.ELF.MayExport(name) {
		symbols, _ := m.Module.ELF.Exports(name)
		for _, symbol := range symbols {
			if symbol.Name == name {
				return symbol, true
			}
		}
	}
	return elffile.Symbol{}, false
}

// StaticsOf returns the addresses that an exported function takes. That finds its static variables, which have no
// names in a stripped file. The caller must check what is at each address.
func (m *Mapping) StaticsOf(function string) (addresses []uint64) {
	const mostCode = 512
	symbol, found := m.export(function)
	if !found {
		return nil
	}
	code, _ := m.Module.Code(hooks.Site{Address: symbol.Address, Size: symbol.Size}, mostCode)
	for _, distance := range prologue.AddressesTaken(code) {
		addresses = append(addresses, m.Bias+symbol.Address+uint64(distance))
	}
	return addresses
}

// Words reads a process's memory.
type Words struct{ io.ReaderAt }

// At returns 8 bytes, or 0 if they cannot be read.
func (w Words) At(address uint64) uint64 {
	var word [8]byte
	if _, err := w.ReadAt(word[:], int64(address)); err != nil {
		return 0
	}
	return binary.LittleEndian.Uint64(word[:])
}
