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

// follow moves to the folder that the path names now, if the command has removed
// or renamed ours. It makes one only at the end: before that, the command may be
// about to, and its mkdir would fail.
func (d *Dir) follow(mayMake bool) error {
	handle, err := d.find(func(parent int, name string) error {
		if !mayMake {
			return errAbsent
		}
		if err := d.checkDetour(parent, name); err != nil {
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
	if err := d.checkDetour(int(handle.Fd()), ""); err != nil {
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

// checkDetour guards a name in a folder, or with no name the folder itself. Root
// follows the links of the user of sudo, who chose the path. But a link that comes
// later may be the command's, so it may lead only to a folder of that user's.
func (d *Dir) checkDetour(folder int, name string) error {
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
