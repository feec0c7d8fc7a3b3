package launch

import (
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/vramprof/vramprof/internal/base/environ"
)

// User is the user that a command runs as.
type User struct {
	UID, GID   int
	Groups     []uint32 // never empty
	Name, Home string   // empty if the user is in no database
}

// SudoUser returns the user who started vramprof through sudo, or nil. It also returns nil in a shell that sudo
// opened, because that user wants to work as root.
func SudoUser() *User {
	uid, err1 := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, err2 := strconv.Atoi(os.Getenv("SUDO_GID"))
	command, known := os.LookupEnv("SUDO_COMMAND")
	if os.Geteuid() != 0 || err1 != nil || err2 != nil || uid == 0 ||
		known && !strings.Contains(command, filepath.Base(os.Args[0])+" ") {
		return nil
	}
	u := &User{UID: uid, GID: gid, Groups: []uint32{uint32(gid)}}
	account, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return u
	}
	u.Name, u.Home = account.Username, account.HomeDir
	groups, _ := account.GroupIds()
	for _, group := range groups {
		if id, err := strconv.Atoi(group); err == nil && id != gid {
			u.Groups = append(u.Groups, uint32(id))
		}
	}
	return u
}

// Environment restores HOME, USER and LOGNAME, which sudo has set to root's.
func (u *User) Environment(env []string) []string {
	if u == nil || u.Name == "" {
		return env
	}
	return environ.Set(environ.Set(environ.Set(env, "HOME", u.Home), "USER", u.Name), "LOGNAME", u.Name)
}
