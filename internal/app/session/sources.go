package session

import (
	"fmt"
	"strings"

	"github.com/vramprof/vramprof/bpf"
	"github.com/vramprof/vramprof/internal/app/preflight"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/output/serve"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/shim"
)

// The values of Options.Source.
const (
	Auto = "auto"
	EBPF = "ebpf"
	Shim = "shim"
)

// Options are the user's choices.
type Options struct {
	Source   string
	Lossless bool
	Command  []string
	// User is the ID of the user that the command runs as.
	User int
	// GPUs, if not nil, is used instead of asking NVML.
	GPUs   *gpu.Inventory
	Listen serve.Options
	// Scope and ArenasOnly are those of source.Options.
	Scope      func(pid uint32) bool
	ArenasOnly bool
}

const withEBPF, withShim = "tracing with eBPF", "tracing with the shim"

// OpenEBPF opens the eBPF source if it can follow a command that we start.
func OpenEBPF(settings source.Options) (source.Source, error) {
	s, err := bpf.Open(settings)
	if err != nil {
		return nil, err
	}
	if err := preflight.CheckPtrace(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func openSource(options Options, usage func([]string) gpu.Usage) (s source.Source, name, description string, err error) {
	settings := source.Options{
		Lossless: options.Lossless, User: options.User, Usage: usage, Scope: options.Scope, ArenasOnly: options.ArenasOnly,
	}
	switch options.Source {
	case EBPF:
		s, err = bpf.Open(settings)
		return s, EBPF, withEBPF, err
	case Shim:
		s, err = shim.Open(settings)
		return s, Shim, withShim, err
	case Auto:
	default:
		return nil, "", "", fmt.Errorf("--source is %q; it must be auto, ebpf or shim", options.Source)
	}

	var obstacle string
	if s, err = OpenEBPF(settings); err != nil {
		obstacle = err.Error()
	} else if limits := s.Limits(); len(limits) > 0 {
		obstacle = limits[0]
		s.Close()
	} else {
		return s, EBPF, withEBPF, nil
	}
	if s, err = shim.Open(settings); err != nil {
		return nil, "", "", fmt.Errorf("neither source works: %s. And %w", obstacle, err)
	}
	// The text after the semicolon is advice, which is not needed because the shim works.
	obstacle, _, _ = strings.Cut(obstacle, ";")
	return s, Shim, fmt.Sprintf("%s (%s)", withShim, obstacle), nil
}
