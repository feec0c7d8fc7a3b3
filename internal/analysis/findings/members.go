package findings

import "github.com/vramprof/vramprof/internal/model/stacks"

// Member is one stack's part of a finding that groups several stacks.
type Member struct {
	Stack *stacks.Stack
	Bytes int64
	// Objects is the number of its blocks.
	Objects int64
}
