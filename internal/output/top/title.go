package top

import (
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// stackKey is the same for a call path in every reading and process.
type stackKey struct {
	path      stacks.Key // without the category
	category  string
	state     snapshot.State
	allocator string
}

type stack struct {
	key stackKey
	*stacks.Stack
}

// titleFrames is more than the widest terminal has room for.
const titleFrames = 8

// title starts, as the report does, with the innermost line that is the user's
// own, or else with the op. The callers follow.
func (s *stack) title() string {
	parts := s.Lines(titleFrames, " ")
	if s.Own() < 0 && s.Op != "" && (len(parts) == 0 || s.Frames()[0].Function != s.Op) {
		parts = slices.Insert(parts, 0, s.Op)
	}
	return text.Printable(strings.Join(parts, " < "))
}

// labels are empty where the profile has none.
func (s *stack) labels() [][2]string {
	return [][2]string{{"state", string(s.key.state)}, {"allocator", s.key.allocator}, {"category", s.Category}, {"op", s.Op}}
}
