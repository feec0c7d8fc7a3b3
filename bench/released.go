package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// release is the commit against which the targets for time are set.
const release = "dc6783f"

// released returns the path of that commit's vramprof, which it builds the first time. It returns "" if the
// checkout does not have the commit.
var released = sync.OnceValue(func() string {
	binary, source := filepath.Join(scratch, "vramprof-"+release), filepath.Join(scratch, "source-"+release)
	if _, err := os.Stat(binary); err == nil {
		return binary
	}
	if exec.Command("git", "-C", root, "cat-file", "-e", release+"^{commit}").Run() != nil {
		return ""
	}
	check(os.MkdirAll(source, 0o777))
	defer os.RemoveAll(source)
	archive := filepath.Join(source, "source.tar")
	execute(exec.Command("git", "-C", root, "archive", "-o", archive, release))
	execute(exec.Command("tar", "-C", source, "-xf", archive))
	execute(exec.Command("go", "build", "-C", source, "-trimpath", "-buildvcs=false", "-o", binary, "./cmd/vramprof"))
	return binary
})
