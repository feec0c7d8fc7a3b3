package text

import (
	"os/exec"
	"testing"
)

func TestPathsCanBePasted(t *testing.T) {
	for path, want := range map[string]string{"my runs/a": "my runs/a", `it's $HOME*`: `it's $HOME*`, "~": "~", "-o": "./-o"} {
		if got, err := exec.Command("sh", "-c", "printf %s "+ShellPath(path)).Output(); string(got) != want {
			t.Errorf("the shell reads %s as %q, %v", ShellPath(path), got, err)
		}
	}
}
