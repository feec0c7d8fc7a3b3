package outdir

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/base/safepath"
)

// contents is what the folder should hold. Nothing in it is changed in place.
type contents struct {
	begun            bool
	recording, draft []byte
	files            map[string]*[]byte
}

// Begin says that the command has started. Until then, an earlier recording in the folder is left alone, and
// Close removes any draft.
func (d *Dir) Begin() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted.begun = true
}

// Put keeps a file's data for the next Flush, and implies Begin. Empty data
// removes the file. Data for the recording is appended to it.
func (d *Dir) Put(name string, data []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.wanted.begun = true; name == Recording {
		d.wanted.recording, d.wanted.draft = append(d.wanted.recording, data...), nil
	} else {
		d.wanted.files[name] = &data
	}
}

// PutDraft sets a temporary end of the recording. The next draft, or the next
// data for the recording, replaces it.
func (d *Dir) PutDraft(data []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted.draft = data
}

// WriteError says why a file could not be written.
type WriteError struct {
	Folder, Name string // Name is empty if the folder itself is at fault
	Err          error
}

func (e *WriteError) Error() string {
	return fmt.Sprintf("cannot write %s: %v", filepath.Join(e.Folder, e.Name), e.Err)
}

// WithoutPath is like Error, but omits the folder's name, which HTTP clients must not learn.
func (e *WriteError) WithoutPath() string {
	return fmt.Sprintf("cannot write %s: %v", cmp.Or(e.Name, "the output folder"), e.Err)
}

// removalPause keeps new files out of a folder that is being emptied. They would
// make `rm -r` fail.
const removalPause = 5 * time.Second

// Flush writes the files that are out of date, including those that failed before. It calls progress whenever
// the file system responds. If the folder is missing or being emptied, Flush does nothing and returns nil,
// unless last is set.
func (d *Dir) Flush(last bool, progress func()) error {
	d.mu.Lock()
	wanted := d.wanted
	wanted.files = maps.Clone(wanted.files)
	d.mu.Unlock()
	if d.begun, d.progress = wanted.begun, progress; d.occupied && !d.begun {
		return nil
	}
	if err := d.follow(last); errors.Is(err, errAbsent) {
		return nil
	} else if err != nil {
		return &WriteError{Folder: d.Path, Err: safepath.Cause(err)}
	}
	if d.occupied {
		d.occupied = false
		for _, stale := range outputs {
			_ = d.root.Remove(stale)
		}
	}
	if d.recording.wasChanged(d.root) {
		d.recording.close()
		clear(d.written)
		d.pausedUntil = time.Now().Add(removalPause)
	}
	if !last && time.Now().Before(d.pausedUntil) {
		return nil
	}

	var first error
	done := func(name string, err error) {
		if progress(); err != nil && first == nil {
			first = &WriteError{d.Path, name, safepath.Cause(err)}
		}
	}
	done(Recording, d.writeRecording(wanted, last))
	for _, name := range slices.Sorted(maps.Keys(wanted.files)) {
		if data := wanted.files[name]; d.written[name] != data || d.wasChanged(name, *data) {
			err := d.replace(name, *data)
			if done(name, err); err == nil {
				d.written[name] = data
			}
		}
	}
	return first
}

// wasChanged reports whether a file that was written is gone, or has another size.
func (d *Dir) wasChanged(name string, data []byte) bool {
	if len(data) == 0 {
		return false
	}
	info, err := d.root.Lstat(name)
	return err != nil || info.Size() != int64(len(data))
}

// replace is atomic, so that a reader never sees half of a file.
func (d *Dir) replace(name string, data []byte) error {
	if len(data) == 0 {
		_ = d.root.Remove(name)
		return nil
	}
	file, err := d.writeTemporary(name, data)
	if err != nil {
		return err
	}
	return d.rename(name, file.Close())
}

func temporary(name string) string { return "." + name + ".tmp" }

// rename puts a temporary file in place, or removes it after an error.
func (d *Dir) rename(name string, err error) error {
	if err == nil {
		err = d.root.Rename(temporary(name), name)
	}
	if err != nil {
		_ = d.root.Remove(temporary(name))
	}
	return err
}

// writeTemporary never follows a symbolic link that someone has put under the temporary name.
func (d *Dir) writeTemporary(name string, parts ...[]byte) (*os.File, error) {
	_ = d.root.Remove(temporary(name))
	file, err := d.root.OpenFile(temporary(name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	if d.owner != nil {
		err = file.Chown(d.owner.UID, d.owner.GID)
	}
	for size := 0; err == nil && len(parts) > 0; parts = parts[1:] {
		err = d.writeAt(file, parts[0], size)
		size += len(parts[0])
	}
	if err != nil {
		file.Close()
		return nil, d.rename(name, err)
	}
	return file, nil
}

// stepBytes is the size of one write. It is small, so that a slow file system is not mistaken for a stalled
// one.
const stepBytes = 1 << 20

func (d *Dir) writeAt(file *os.File, data []byte, offset int) error {
	for step := range slices.Chunk(data, stepBytes) {
		if _, err := file.WriteAt(step, int64(offset)); err != nil {
			return err
		}
		offset += len(step)
		d.progress()
	}
	return nil
}
