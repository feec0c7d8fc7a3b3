package top

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// source is where profiles come from.
type source interface {
	// String names it for the user.
	fmt.Stringer
	// read returns at least one reading, oldest first. The last is the present.
	read(ctx context.Context) ([]*reading, error)
	// readHolders may be called during a read.
	readHolders(ctx context.Context) holders
}

var (
	barePort    = regexp.MustCompile(`^:?\d+$`)
	hostAndPort = regexp.MustCompile(`^([\w.-]+|\[[\w:.%]+\]):\d+(/|\?|$)`)
)

// open treats a name that could be a folder or an address as a folder, if that exists.
func open(target, tokenFile string) (source, error) {
	_, err := os.Stat(target)
	switch {
	case strings.Contains(target, "://"):
		return newServer(target, tokenFile)
	case err != nil && barePort.MatchString(target):
		return newServer("http://127.0.0.1:"+strings.TrimPrefix(target, ":"), tokenFile)
	case err != nil && hostAndPort.MatchString(target):
		return newServer("http://"+target, tokenFile)
	case tokenFile != "":
		return nil, fmt.Errorf("--token-file is for a server, and %s is not a URL", target)
	default:
		return &recordingFile{path: target}, nil
	}
}
