package procstatus

import (
	"os"
	"testing"
)

func TestFields(t *testing.T) {
	own := Read(os.Getpid())
	if own.Number("Pid") != os.Getpid() || own.Number("PPid") != os.Getppid() || len(own.Words("Uid")) != 4 {
		t.Errorf("misread %s", own)
	}
	if own.Number("Missing") != -1 || own.Number("State") != -1 || Read(-1).Number("Seccomp") != -1 {
		t.Error("a field that is missing or is not a number gave a number")
	}
}
