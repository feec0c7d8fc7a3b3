// Package elftest builds and opens the ELF files that tests examine.
package elftest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/binary/elffile"
)

// Run runs a tool and returns its standard output.
func Run(t testing.TB, tool string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(testenv.Tool(t, tool), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

// Build runs a compiler and returns the path of its output, which is alone in a
// new directory.
func Build(t testing.TB, compiler string, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fixture")
	Run(t, compiler, append([]string{"-o", path}, args...)...)
	return path
}

// BuildGo is Build for a Go package; args are those of "go build".
func BuildGo(t testing.TB, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fixture")
	Run(t, "go", append([]string{"build", "-buildvcs=false", "-o", path}, args...)...)
	return path
}

// SystemLibrary returns the path of a library that the compiler links against.
func SystemLibrary(t testing.TB, name string) string {
	t.Helper()
	path := strings.TrimSpace(Run(t, "g++", "-print-file-name="+name))
	if !filepath.IsAbs(path) {
		testenv.Lacks(t, "the library %s", name)
	}
	return path
}

// Read returns a file's contents.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Open opens an ELF file for the length of the test.
func Open(t testing.TB, path string) *elffile.File {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	info, err := file.Stat()
	if err != nil {
		t.Fatal(err)
	}
	f, err := elffile.Open(file, info.Size())
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// Load opens an ELF image in memory.
func Load(t testing.TB, image []byte) *elffile.File {
	t.Helper()
	f, err := elffile.Open(bytes.NewReader(image), int64(len(image)))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// WithoutSections returns a copy of an image that has no section headers.
func WithoutSections(image []byte) []byte {
	const shoff, shnum, headerEnd = 40, 60, 64
	image = bytes.Clone(image)
	clear(image[shoff : shoff+8])
	clear(image[shnum:headerEnd])
	return image
}

// Symbol returns the symbol with exactly the given name.
func Symbol(t testing.TB, f *elffile.File, name string) elffile.Symbol {
	t.Helper()
	symbols, err := f.Symbols(name)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range symbols {
		if s.Name == name {
			return s
		}
	}
	t.Fatalf("no symbol %s among %v", name, symbols)
	return elffile.Symbol{}
}
