package container

import (
	"regexp"
	"strings"
	"testing"
)

// A process with a delegated control group names its own.
func FuzzGroups(f *testing.F) {
	id := strings.Repeat("0a", 32)
	f.Add("/docker/" + id + "\n/")
	f.Add("/kubepods.slice/kubepods-pod01234567_89ab_cdef_0123_456789abcdef.slice/cri-containerd-" + id + ".scope")
	logs, plain := f.TempDir(), regexp.MustCompile(`^([0-9a-f]{12} [0-9a-f-]{0,36}| )$`)
	f.Fuzz(func(t *testing.T, text string) {
		if got := identify(strings.Split(text, "\n"), logs); !plain.MatchString(got.Container + " " + got.Pod) {
			t.Errorf("got %+v", got)
		}
	})
}
