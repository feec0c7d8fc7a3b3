package symbols

import (
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

const (
	debugRoot = "/usr/lib/debug"
	// Checking a CRC reads the whole file, at about a second a gigabyte.
	maxChecksummed = 2 << 30
)

// located is a file with its path, which the debug links in it are relative to.
type located struct {
	*elffile.File
	path string
}

// finder opens separate debug files, in the places where GDB looks.
type finder struct {
	open   Opener
	opened []*os.File
}

func (f *finder) close() error {
	var errs []error
	for _, file := range f.opened {
		errs = append(errs, file.Close())
	}
	f.opened = nil
	return errors.Join(errs...)
}

// first returns the first of the paths that holds a matching ELF file.
func (f *finder) first(paths []string, matches func(*elffile.File) bool) (located, bool) {
	if f.open == nil {
		return located{}, false
	}
	for _, name := range paths {
		file, err := f.open(name)
		if err != nil {
			continue
		}
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			if found, err := elffile.Open(file, info.Size()); err == nil && matches(found) {
				f.opened = append(f.opened, file)
				return located{found, name}, true
			}
		}
		file.Close()
	}
	return located{}, false
}

func buildIDPaths(id string) []string {
	if len(id) <= 2 {
		return nil
	}
	return []string{path.Join(debugRoot, ".build-id", id[:2], id[2:]+".debug")}
}

// debugFile finds what was stripped from a file.
func (f *finder) debugFile(stripped located) (located, bool) {
	id := stripped.BuildID()
	if found, ok := f.first(buildIDPaths(id), func(c *elffile.File) bool { return c.BuildID() == id }); ok {
		return found, true
	}

	link, ok := stripped.Section(".gnu_debuglink")
	if !ok {
		return located{}, false
	}
	c := elffile.NewCursor(link.Data, elffile.SmallWindow)
	name := c.CString()
	c.Skip(-c.Offset() % 4)
	crc := c.U32()
	if c.Err() != nil || name == "" || strings.Contains(name, "/") {
		return located{}, false
	}
	dir := path.Dir(stripped.path)
	paths := []string{path.Join(dir, name), path.Join(dir, ".debug", name), path.Join(debugRoot, dir, name)}
	// A debug file may have the same name as the file itself.
	paths = slices.DeleteFunc(paths, func(p string) bool { return p == path.Clean(stripped.path) })
	return f.first(paths, func(c *elffile.File) bool {
		if other := c.BuildID(); id != "" && other != "" {
			return other == id
		}
		return hasCRC(c, crc)
	})
}

func hasCRC(f *elffile.File, want uint32) bool {
	if f.Size() > maxChecksummed {
		return false
	}
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, f.Range(0, f.Size()))
	return err == nil && sum.Sum32() == want
}

// sharedFile finds the file into which dwz moved what several debug files have
// in common, or gives nil.
func (f *finder) sharedFile(debug located) *elffile.File {
	link, ok := debug.Section(".gnu_debugaltlink")
	if !ok {
		return nil
	}
	c := elffile.NewCursor(link.Data, elffile.SmallWindow)
	name := c.CString()
	id := hex.EncodeToString(c.Bytes(c.Size() - c.Offset()))
	if id == "" {
		return nil
	}
	if !path.IsAbs(name) {
		name = path.Join(path.Dir(debug.path), name)
	}
	found, _ := f.first(append(buildIDPaths(id), name), func(c *elffile.File) bool { return c.BuildID() == id })
	return found.File
}
