package cpython

import (
	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/prologue"
	"github.com/vramprof/vramprof/internal/binary/unwind"
	"github.com/vramprof/vramprof/internal/target/space"
)

const maxLoopBytes = 1 << 20

// loopParts returns the ends of the evaluation loop's parts. A compiler moves the rare
// paths into a part of their own, which has no name in a stripped file. Such a part is
// found as the target of a conditional jump that leaves the function but keeps the
// same stack frame. The second condition also rules out bytes that only look like a
// jump.
func loopParts(module *space.Module, loop elffile.Symbol) map[uint64]bool {
	ends := map[uint64]bool{}
	if end, ok := module.Rules.End(loop.Address); ok {
		ends[end] = true
	}
	text := module.ELF.Bytes(loop.Address, min(loop.Size, maxLoopBytes))
	for offset, target := range prologue.ConditionalJumps(text) {
		from, to := loop.Address+uint64(offset), loop.Address+uint64(target)
		if _, inFile := module.ELF.Offset(to); !inFile || to-loop.Address < loop.Size || covers(module, ends, to) {
			continue
		}
		if rule := module.Rules.Rule(to); rule.Kind == unwind.Call && rule == module.Rules.Rule(from) {
			end, _ := module.Rules.End(to)
			ends[end] = true
		}
	}
	return ends
}

func covers(module *space.Module, ends map[uint64]bool, address uint64) bool {
	end, ok := module.Rules.End(address)
	return ok && ends[end]
}
