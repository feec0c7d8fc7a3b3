package elffile_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
)

const buildID = "0123456789abcdef"

func buildLibrary(t testing.TB, compiler string, flags ...string) string {
	t.Helper()
	return elftest.Build(t, compiler, append(flags, "-shared", "-fPIC", "-nostdlib", "testdata/library.c",
		"-Wl,-soname,libgpu.so.1,-Bsymbolic,--version-script,testdata/library.map,--build-id=0x"+buildID)...)
}

func TestIdentity(t *testing.T) {
	image := elftest.Read(t, buildLibrary(t, "gcc"))
	for _, image := range [][]byte{image, elftest.WithoutSections(image)} {
		f := elftest.Load(t, image)
		if f.BuildID() != buildID || f.Soname() != "libgpu.so.1" || f.Interpreter() != "" {
			t.Errorf("build ID %q, soname %q, interpreter %q", f.BuildID(), f.Soname(), f.Interpreter())
		}
	}
	f := elftest.Open(t, elftest.Build(t, "gcc", "-nostdlib", "-fPIE", "-pie", "-Dgpu_imported=alloc",
		"-Wl,--build-id=none,-e,alloc,--dynamic-linker=/my/loader,--version-script,testdata/library.map",
		"testdata/library.c"))
	if f.BuildID() != "" || f.Soname() != "" || f.Interpreter() != "/my/loader" {
		t.Errorf("build ID %q, soname %q, interpreter %q", f.BuildID(), f.Soname(), f.Interpreter())
	}
}

func TestOpenRefuses(t *testing.T) {
	image := elftest.Read(t, buildLibrary(t, "gcc"))
	with := func(offset int, value byte) []byte {
		changed := bytes.Clone(image)
		changed[offset] = value
		return changed
	}
	for _, test := range []struct {
		image []byte
		is    error
		text  string
	}{
		{nil, elffile.ErrNotELF, "not an ELF file"},
		{[]byte("#!/bin/sh\n"), elffile.ErrNotELF, "not an ELF file"},
		{with(18, byte(elf.EM_RISCV)), elffile.ErrArchitecture, "EM_RISCV"},
		{with(elf.EI_CLASS, byte(elf.ELFCLASS32)), elffile.ErrArchitecture, "ELFCLASS32"},
		{image[:20], nil, "ELF header"},
		{image[:100], nil, "program headers"},
	} {
		_, err := elffile.Open(bytes.NewReader(test.image), int64(len(test.image)))
		if err == nil || !strings.Contains(err.Error(), test.text) || test.is != nil && !errors.Is(err, test.is) {
			t.Errorf("got %v, want an error with %q", err, test.text)
		}
	}
}

func TestAddresses(t *testing.T) {
	t.Run("bfd", func(t *testing.T) { checkAddresses(t, buildLibrary(t, "gcc")) })
	t.Run("lld", func(t *testing.T) {
		checkAddresses(t, buildLibrary(t, "clang-19", "--ld-path="+testenv.Tool(t, "ld.lld-19")))
	})
}

func checkAddresses(t *testing.T, path string) {
	f := elftest.Open(t, path)
	oracle, err := elf.NewFile(bytes.NewReader(elftest.Read(t, path)))
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range oracle.Sections {
		if s.Flags&elf.SHF_ALLOC == 0 || s.Type == elf.SHT_NOBITS || s.Size == 0 {
			continue
		}
		for _, i := range []uint64{0, s.Size - 1} {
			if got, ok := f.Offset(s.Addr + i); !ok || got != s.Offset+i {
				t.Errorf("%s: Offset(%#x) = %#x, %v; want %#x", s.Name, s.Addr+i, got, ok, s.Offset+i)
			}
		}
	}

	banner := elftest.Symbol(t, f, "gpu_banner").Address
	if text := f.Bytes(banner, 6); string(text) != "banner" {
		t.Errorf("read %q", text)
	}
	if got := f.Pointer(elftest.Symbol(t, f, "gpu_pointer").Address); got != banner {
		t.Errorf("gpu_pointer holds %#x, want %#x", got, banner)
	}
	if len(f.Bytes(elftest.Symbol(t, f, "gpu_zeros").Address, 6)) > 0 {
		t.Error("read .bss, which is not in the file")
	}
}

func TestFileShrinksWhileOpen(t *testing.T) {
	path := buildLibrary(t, "gcc")
	f := elftest.Open(t, path)
	address := elftest.Symbol(t, f, "alloc").Address
	if err := os.Truncate(path, 100); err != nil {
		t.Fatal(err)
	}
	if symbols, err := f.Symbols("alloc"); err == nil {
		t.Errorf("found %v", symbols)
	}
	if len(f.Bytes(address, 1)) > 0 {
		t.Error("read past the end of the file")
	}
}

func TestMayExportAgreesWithExports(t *testing.T) {
	for path, hasHashes := range map[string]bool{
		buildLibrary(t, "gcc", "-Wl,--hash-style=gnu"):  true,
		buildLibrary(t, "gcc", "-Wl,--hash-style=sysv"): false,
		elftest.SystemLibrary(t, "libc.so.6"):           true,
	} {
		f := elftest.Open(t, path)
		exports, err := f.Exports("a", "e", "u")
		if err != nil || len(exports) == 0 {
			t.Fatalf("%s has %d exports: %v", path, len(exports), err)
		}
		for _, s := range exports {
			if !f.MayExport(s.Name) || f.MayExport(s.Name+" absent") == hasHashes {
				t.Errorf("%s is wrong about %s, or a name like it", path, s.Name)
			}
		}
	}
}

func FuzzFile(f *testing.F) {
	image := elftest.Read(f, buildLibrary(f, "gcc", "-Wl,-z,noseparate-code,-z,norelro"))
	f.Add(image)
	f.Add(elftest.WithoutSections(image))
	f.Fuzz(func(t *testing.T, image []byte) {
		file, err := elffile.Open(bytes.NewReader(image), int64(len(image)))
		if err != nil {
			return
		}
		if n := max(len(file.BuildID())/2, len(file.Soname()), len(file.Interpreter())); n > len(image) {
			t.Errorf("a name of %d bytes from a file of %d", n, len(image))
		}
		symbols, _ := file.Symbols("gpu")
		for _, s := range symbols {
			if !strings.Contains(s.Name, "gpu") {
				t.Errorf("%q does not match", s.Name)
			}
			file.Pointer(s.Address)
		}
		exports, _ := file.Exports("gpu")
		for _, s := range exports {
			if !strings.Contains(s.Name, "gpu") {
				t.Errorf("the export %q does not match", s.Name)
			}
			file.MayExport(s.Name)
		}
		file.MayExport("absent")
	})
}
