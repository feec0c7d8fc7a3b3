package outdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

var errAbsent = errors.New("the folder is not there")

// follow switches to the folder that the path names now, in case the command has removed or renamed ours. It
// creates a missing folder only at the end of the run. Before that, the command may be about to create it, and
// the command's mkdir would fail.
func (d *Dir) follow(mayMake bool) error {
	handle, err := d.find(func(parent int, name string) error {
		if !mayMake {
			return errAbsent
		}
		if err := d.checkRedirect(parent, name); err != nil {
			return err
		}
		return d.mkdir(parent, name)
	})
	if err != nil {
		return err
	}
	defer handle.Close()
	if d.lock != nil && isSame(handle, d.lock) {
		return nil
	}
	if err := d.checkRedirect(int(handle.Fd()), ""); err != nil {
		return err
	}
	d.release()
	clear(d.written)
	d.pausedUntil = time.Time{}
	if err = d.enter(handle); err == nil && d.has(Recording) {
		if d.occupied = true; !d.force && !d.recording.isCopied(d.root) {
			err = errors.New("it has been replaced by a folder with another recording")
		}
	}
	if err != nil {
		d.release()
	}
	return err
}

func isSame(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// placeOf returns the path of an open folder, without links.
func placeOf(fd int) string {
	place, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", fd))
	return place
}

// checkRedirect checks a name in a folder, or the folder itself if name is empty. Root follows the symbolic
// links of the sudo user, who chose the path. But the command may have created a link since then, so a path
// that has changed may lead only to a folder that this user owns.
func (d *Dir) checkRedirect(folder int, name string) error {
	user, err := strconv.Atoi(os.Getenv("SUDO_UID"))
	if d.owner != nil {
		user, err = d.owner.UID, nil
	}
	if err != nil || os.Geteuid() != 0 {
		return nil
	}
	place := filepath.Join(placeOf(folder), name)
	var stat unix.Stat_t
	if place == d.place || name != "" && strings.HasPrefix(d.place, place+"/") || unix.Fstat(folder, &stat) == nil && int(stat.Uid) == user {
		return nil
	}
	return fmt.Errorf("it now leads to a folder that does not belong to user %d", user)
}
