package outdir

import (
	"bytes"
	"cmp"
	"os"
	"slices"
	"strings"
	"syscall"
)

// recordingFile is the run.vram that we have open.
type recordingFile struct {
	file      *os.File
	committed int // the number of bytes before the draft
	draft     []byte
	// size is that of the file, or -1 after a write that failed part of the way.
	size int64
	// heads has the first bytes of each file that we have started.
	heads []string
}

// headBytes includes the checksum of the first chunk, which contains the run's start time.
const headBytes = 24

func headOf(data []byte) string { return string(data[:min(len(data), headBytes)]) }

func (r *recordingFile) close() {
	if r.file != nil {
		r.file.Close()
	}
	*r = recordingFile{heads: r.heads}
}

// wasChanged reports whether somebody has removed, replaced, truncated or appended to the file.
func (r *recordingFile) wasChanged(root *os.Root) bool {
	if r.file == nil {
		return false
	}
	named, err := root.Lstat(Recording)
	if err != nil {
		return true
	}
	ours, err := r.file.Stat()
	return err != nil || !os.SameFile(named, ours) || ours.Size() < int64(r.committed) || r.size >= 0 && ours.Size() != r.size
}

// isCopied reports whether a folder's recording is a copy of this run's.
func (r *recordingFile) isCopied(root *os.Root) bool {
	if info, err := root.Lstat(Recording); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := root.OpenFile(Recording, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, headBytes)
	n, _ := file.ReadAt(head, 0)
	return slices.ContainsFunc(r.heads, func(ours string) bool { return strings.HasPrefix(string(head[:n]), ours) })
}

// writeRecording brings the file up to date. With verify, it also detects changes that kept the size the same.
func (d *Dir) writeRecording(wanted contents, verify bool) error {
	r := &d.recording
	switch {
	case len(wanted.recording)+len(wanted.draft) == 0:
		return nil
	case r.committed == 0 || verify && !d.holds(r.file, wanted.recording[:r.committed]):
		return d.startRecording(wanted)
	case r.size >= 0 && r.committed == len(wanted.recording) && bytes.Equal(r.draft, wanted.draft):
		return nil
	}
	// Writing over a draft would leave a mixture if we were killed meanwhile.
	hasTail := r.size != int64(r.committed)
	if r.size = -1; hasTail {
		if err := r.file.Truncate(int64(r.committed)); err != nil {
			return err
		}
	}
	if err := d.writeAt(r.file, wanted.recording[r.committed:], r.committed); err != nil {
		return err
	}
	r.committed = len(wanted.recording)
	if err := d.writeAt(r.file, wanted.draft, r.committed); err != nil {
		return err
	}
	r.draft, r.size = wanted.draft, int64(r.committed+len(wanted.draft))
	return nil
}

func (d *Dir) holds(file *os.File, data []byte) bool {
	buffer, offset := make([]byte, min(len(data), stepBytes)), int64(0)
	for step := range slices.Chunk(data, stepBytes) {
		n, _ := file.ReadAt(buffer[:len(step)], offset)
		if d.progress(); !bytes.Equal(buffer[:n], step) {
			return false
		}
		offset += int64(n)
	}
	return true
}

// startRecording creates the file atomically, because a reader could not open an empty recording.
func (d *Dir) startRecording(wanted contents) error {
	file, err := d.writeTemporary(Recording, wanted.recording, wanted.draft)
	if err != nil {
		return err
	}
	if err := d.rename(Recording, nil); err != nil {
		file.Close()
		return err
	}
	r := &d.recording
	r.close()
	r.file, r.committed, r.draft = file, len(wanted.recording), wanted.draft
	r.size = int64(r.committed + len(r.draft))
	if head := cmp.Or(headOf(wanted.recording), headOf(wanted.draft)); !slices.Contains(r.heads, head) {
		r.heads = append(r.heads, head)
	}
	return nil
}
