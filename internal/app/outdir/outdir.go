// Package outdir manages the output folder of a run.
package outdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/environ"
	"github.com/vramprof/vramprof/internal/base/safepath"
)

// The files of a run, apart from its profiles.
const (
	Recording = recording.FileName
	Page      = "report.html"
)

var outputs = func() (names []string) {
	for _, p := range query.Profiles {
		names = append(names, p.File())
	}
	return append(names, Recording, Page)
}()

// Owner is the user who should own the output, if that is not our own user.
type Owner struct{ UID, GID int }

// Dir is a folder that one run has claimed. It keeps a copy of every file in memory, so that it can write them
// again if the command removes them. Only Put, PutDraft and Begin may be called concurrently with other
// methods.
type Dir struct {
	Path  string
	owner *Owner
	force bool
	// absolute is Path as an absolute path, and place is where that led at the start, with links resolved.
	absolute, place string

	mu     sync.Mutex
	wanted contents

	root      *os.Root
	lock      *os.File
	created   []madeFolder // the folders that Claim made, innermost first
	occupied  bool         // by an earlier recording
	begun     bool
	written   map[string]*[]byte
	recording recordingFile

	pausedUntil time.Time
	progress    func()
}

// Claim checks that a run can write to a folder and, unless force is set, that it will overwrite nothing. It
// does not remove anything yet.
func Claim(path string, force bool, owner *Owner) (*Dir, error) {
	d := &Dir{Path: path, owner: owner, force: force, absolute: Absolute(path), progress: func() {}}
	d.wanted.files, d.written = map[string]*[]byte{}, map[string]*[]byte{}
	if err := d.claim(); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

var errTaken = errors.New("another vramprof is writing there")

func (d *Dir) claim() error {
	if err := d.open(); errors.Is(err, errTaken) {
		d.releaseCreated(false)
		return fmt.Errorf("another vramprof is writing to %s; %s", d.Path, ownFolderAdvice())
	} else if err != nil {
		return d.unwritable(err)
	}
	if d.occupied = slices.ContainsFunc(outputs, d.has); d.occupied && !d.force {
		err := fmt.Errorf("%s holds an earlier recording; choose another folder with -o, or replace it with --force", d.Path)
		// A task that starts late finds the folder of one that has ended.
		if environ.Rank(os.Environ()) != "" {
			err = fmt.Errorf("%w. If several tasks run this command, %s", err, ownFolderAdvice())
		}
		return err
	}
	for _, name := range outputs {
		// A file cannot replace a folder. Report that now, and not after the run.
		if info, err := d.root.Lstat(name); err == nil && info.IsDir() {
			return d.unwritable(fmt.Errorf("its %s is a folder", name))
		}
	}
	trial, err := d.writeTemporary("heap.pb.gz", []byte{0})
	if err == nil {
		err = errors.Join(trial.Close(), d.root.Remove(temporary("heap.pb.gz")))
	}
	if err != nil {
		return d.unwritable(err)
	}
	return nil
}

func (d *Dir) unwritable(err error) error {
	return fmt.Errorf("cannot write to %s: %w; choose another folder with -o", d.Path, safepath.Cause(err))
}

func (d *Dir) has(name string) bool {
	_, err := d.root.Lstat(name)
	return err == nil
}

// Absolute returns an absolute path. Unlike filepath.Abs it keeps "..", which may come after a symbolic link.
func Absolute(path string) string {
	if dir, err := unix.Getwd(); err == nil && !filepath.IsAbs(path) {
		return dir + "/" + path
	}
	return path
}

// Reachable returns a path, or its earlier absolute form if the working folder has
// been removed since.
func Reachable(path, absolute string) string {
	if _, err := unix.Getwd(); errors.Is(err, unix.ENOENT) {
		return absolute
	}
	return path
}

// find returns a handle on the folder that the path names now. Files are written
// only through such a handle, and never by their path.
func (d *Dir) find(missing func(parent int, name string) error) (*os.File, error) {
	user := os.Geteuid()
	if d.owner != nil {
		user = d.owner.UID
	}
	return safepath.Folder(Reachable(d.Path, d.absolute), user, missing)
}

func (d *Dir) open() error {
	handle, err := d.find(d.mkdir)
	if err != nil {
		return err
	}
	defer handle.Close()
	d.place = placeOf(int(handle.Fd()))
	return d.enter(handle)
}

func (d *Dir) enter(handle *os.File) (err error) {
	if d.root, err = os.OpenRoot(safepath.Through(handle)); err != nil {
		return err
	}
	if d.lock, err = d.root.Open("."); err != nil {
		return err
	}
	// Some file systems have no locks, which is no reason to refuse them.
	if errors.Is(unix.Flock(int(d.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return errTaken
	}
	return nil
}

// madeFolder is a name in an open folder.
type madeFolder struct {
	parent int
	name   string
}

func (d *Dir) mkdir(parent int, name string) error {
	if err := unix.Mkdirat(parent, name, 0o777); errors.Is(err, fs.ErrExist) {
		return nil // ranks that start together share a parent folder
	} else if err != nil {
		return err
	}
	if kept, err := unix.FcntlInt(uintptr(parent), unix.F_DUPFD_CLOEXEC, 0); err == nil {
		d.created = slices.Insert(d.created, 0, madeFolder{kept, name})
	}
	if d.owner != nil {
		return unix.Fchownat(parent, name, d.owner.UID, d.owner.GID, unix.AT_SYMLINK_NOFOLLOW)
	}
	return nil
}

func (d *Dir) releaseCreated(remove bool) {
	for _, folder := range d.created {
		if remove {
			_ = unix.Unlinkat(folder.parent, folder.name, unix.AT_REMOVEDIR)
		}
		unix.Close(folder.parent)
	}
	d.created = nil
}

// Close unlocks the folder. It removes the folder if Claim created it and the run never began.
func (d *Dir) Close() {
	if d.recording.file != nil && !d.begun {
		_ = d.root.Remove(Recording)
	}
	d.release()
	d.releaseCreated(!d.begun)
}

func (d *Dir) release() {
	d.recording.close()
	if d.lock != nil {
		d.lock.Close()
	}
	if d.root != nil {
		d.root.Close()
	}
	d.lock, d.root = nil, nil
}
