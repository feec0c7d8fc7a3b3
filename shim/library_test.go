package shim

import (
	"bytes"
	"debug/elf"
	"os"
	"path/filepath"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
)

// Anything from the C library could set errno, take a lock, or be missing from an old one.
func TestShimImportsNothing(t *testing.T) {
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		t.Fatal(err)
	}
	if libraries, err := file.ImportedLibraries(); len(libraries) > 0 || err != nil {
		t.Errorf("the shim needs %v (%v)", libraries, err)
	}
	if symbols, err := file.ImportedSymbols(); len(symbols) > 0 || err != nil {
		t.Errorf("the shim needs %v (%v)", symbols, err)
	}
}

func TestInstallReplacesADamagedCopy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "own", "shim.so")
	for _, damaged := range [][]byte{image[:100], make([]byte, len(image))} {
		if err := install(path); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, damaged, 0o644); err != nil {
			t.Fatal(err)
		}
		if err := install(path); err != nil || !bytes.Equal(elftest.Read(t, path), image) {
			t.Errorf("a copy of %d wrong bytes was not replaced: %v", len(damaged), err)
		}
	}
}

func TestInstallRefusesAFolderThatOthersControl(t *testing.T) {
	dir := t.TempDir()
	open, link := filepath.Join(dir, "open"), filepath.Join(dir, "link")
	for _, err := range []error{os.Mkdir(open, 0o755), os.Chmod(open, 0o777), os.Symlink(t.TempDir(), link)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, folder := range []string{open, link} {
		if install(filepath.Join(folder, "shim.so")) == nil {
			t.Errorf("the shim was installed in %s", folder)
		}
	}
}
