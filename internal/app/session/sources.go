package session

import (
	"errors"
	"fmt"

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
	source.Options
	Source  string
	Command []string
	// GPUs, if not nil, is used instead of asking NVML.
	GPUs   *gpu.Inventory
	Listen serve.Options
	// TakesRequests opens the socket through which the command can talk to vramprof.
	TakesRequests bool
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

// openSource returns the source, its name, and a description for the user.
func openSource(choice string, settings source.Options) (s source.Source, name, description string, err error) {
	switch choice {
	case EBPF:
		s, err = bpf.Open(settings)
		return s, EBPF, withEBPF, err
	case Shim:
		s, err = shim.Open(settings)
		return s, Shim, withShim, err
	case Auto:
	default:
		return nil, "", "", fmt.Errorf("--source is %q; it must be auto, ebpf or shim", choice)
	}

	var obstacle source.Obstacle
	if s, err = OpenEBPF(settings); err == nil {
		if len(s.Limits()) == 0 {
			return s, EBPF, withEBPF, nil
		}
		obstacle = s.Limits()[0]
		s.Close()
	} else if !errors.As(err, &obstacle) {
		obstacle.Message = err.Error()
	}
	if s, err = shim.Open(settings); err != nil {
		return nil, "", "", fmt.Errorf("neither source works: %w. And %w", obstacle, err)
	}
	// The fix is not needed, because the shim works.
	return s, Shim, fmt.Sprintf("%s (%s)", withShim, obstacle.Message), nil
}
