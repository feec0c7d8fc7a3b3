package shim

import (
	"regexp"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
)

// The hooks save no vector register, of any width.
func TestShimTouchesOnlyIntegerRegisters(t *testing.T) {
	listing := elftest.Run(t, "objdump", "--disassemble", "shim_amd64.so")
	if !regexp.MustCompile(`<hook_entry>:`).MatchString(listing) {
		t.Fatal("objdump does not show the hooks' entry")
	}
	if found := regexp.MustCompile(`.*(%[xyz]?mm\d|%k\d|%st\b|vzero).*`).FindString(listing); found != "" {
		t.Errorf("the shim has %q", found)
	}
}
