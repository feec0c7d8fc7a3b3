package launch

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// The exit statuses that shells use for a command that did not start.
const (
	statusCannotRun = 126
	statusNotFound  = 127
)

// StartError says why a command did not start.
type StartError struct {
	Status int
	text   string
}

func (e *StartError) Error() string { return e.text }

// Command is a program that has been found.
type Command struct {
	Path string
	Args []string
}

// Find looks a command up as a shell does.
func Find(args []string) (*Command, error) {
	name := args[0]
	if strings.Contains(name, "/") {
		return checked(&Command{name, args})
	}
	search, set := os.LookupEnv("PATH")
	if !set {
		search = "/usr/local/bin:/usr/bin:/bin"
	}
	var refusal error
	for dir := range strings.SplitSeq(search, ":") {
		if dir == "" {
			dir = "."
		}
		path := dir + string(filepath.Separator) + name
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue
		}
		command, err := checked(&Command{path, args})
		if err == nil {
			return command, nil
		}
		refusal = err
	}
	if refusal != nil {
		return nil, refusal
	}
	hint := ""
	if info, err := os.Stat(name); err == nil && !info.IsDir() {
		hint = fmt.Sprintf("; for the file in this folder, write ./%s", name)
	}
	return nil, &StartError{statusNotFound, fmt.Sprintf("%s: command not found%s", name, hint)}
}

func checked(c *Command) (*Command, error) {
	info, err := os.Stat(c.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, &StartError{statusNotFound, c.Path + ": no such file"}
	case err == nil && info.IsDir():
		return nil, c.execError(unix.EISDIR)
	}
	if err := unix.Access(c.Path, unix.X_OK); err != nil {
		return nil, c.execError(err)
	}
	return c, nil
}

func (c *Command) execError(cause error) error {
	e := &StartError{statusCannotRun, fmt.Sprintf("cannot run %s: %v", c.Path, cause)}
	switch {
	case errors.Is(cause, unix.ENOENT):
		e.Status = statusNotFound
		e.text = fmt.Sprintf("cannot run %s: its interpreter does not exist; check its #! line", c.Path)
	case errors.Is(cause, unix.EACCES):
		e.text += "; check that it is executable (chmod +x)"
	}
	return e
}

// isText reports whether a shell would run the file as a script.
func isText(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, 80)
	n, _ := file.Read(start)
	line, _, _ := bytes.Cut(start[:n], []byte("\n"))
	return !bytes.Contains(line, []byte{0}) && !bytes.HasPrefix(line, []byte("\x7fELF"))
}
