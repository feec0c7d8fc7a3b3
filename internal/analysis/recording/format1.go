package recording

import (
	"strings"

	"github.com/vramprof/vramprof/internal/model/warnings"
)

// Format 1 had fixed codes, a flag for pinned memory in place of a space, and warnings that were only text.

var format1Names = names{
	Allocators: []string{"CUDA", "PyTorch", "BFC", "CuPy"},
	Spaces:     []string{"device", "pinned", "objects"},
	Classes:    []string{"allocation", "pool_reserve", "remainder", "preexisting", "context", "module", "graph", "ipc"},
	Kinds:      []string{"linear", "managed", "async", "vmm", "array"},
	Languages:  []string{"native", "python", "julia"},
}

// format1Account and format1State are the keys that only format 1 has.
type (
	format1Account struct {
		Pinned bool `cbor:"pinned,omitempty"`
	}
	format1State struct {
		Incomplete []string `cbor:"incomplete,omitempty"`
		Notes      []string `cbor:"notes,omitempty"`
	}
)

// upgrade turns a chunk of format 1 into one of format 2.
func (c *chunk) upgrade() {
	if c.Run != nil {
		c.Names = &format1Names
	}
	for i := range c.Accounts {
		c.Accounts[i].upgrade()
	}
	for i := range c.FailedCalls {
		c.FailedCalls[i].upgrade()
	}
	if c.OOM != nil {
		c.OOM.Failure.upgrade()
	}
	if c.State != nil {
		c.State.upgrade()
	}
}

func (a *account) upgrade() {
	const pinnedSpace, objectSpace, firstObjectClass = 1, 2, 4
	if a.Class >= firstObjectClass {
		a.Space = objectSpace
	} else if a.Pinned {
		a.Space = pinnedSpace
	}
}

func (s *state) upgrade() {
	for _, list := range [][]failure{s.Failures, s.Refusals} {
		for i := range list {
			list[i].upgrade()
		}
	}
	for _, text := range s.Incomplete {
		code := warnings.Other
		if strings.HasPrefix(text, "past a limit: ") {
			code = warnings.LimitReached
		}
		s.Warnings = append(s.Warnings, warnings.Warning{Level: warnings.Incomplete, Code: code, Message: text})
	}
	for _, text := range s.Notes {
		s.Warnings = append(s.Warnings, warnings.Warning{Level: warnings.Note, Code: warnings.Other, Message: text})
	}
}
