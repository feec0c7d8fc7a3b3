package main

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"

	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/space"
)

// withEmptyProbes puts programs that do nothing where vramprof puts its own. The
// driver is the benchmark's own copy, so they reach no other process.
func withEmptyProbes(driver string, c contender) contender {
	module := must(space.OpenModule(driver))
	var entries, returns link.UprobeMultiOptions
	for _, site := range must(module.Sites()) {
		offset := must(module.ProbeOffset(site))
		if entries.Addresses = append(entries.Addresses, offset); site.Hook().When()&calls.AtReturn != 0 {
			returns.Addresses = append(returns.Addresses, offset)
		}
	}
	return func() run {
		program := must(ebpf.NewProgram(&ebpf.ProgramSpec{
			Type: ebpf.Kprobe, AttachType: ebpf.AttachTraceUprobeMulti, License: "GPL",
			Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
		}))
		defer program.Close()
		file := must(link.OpenExecutable(driver))
		defer must(file.UprobeMulti(nil, program, &entries)).Close()
		defer must(file.UretprobeMulti(nil, program, &returns)).Close()
		return c()
	}
}
