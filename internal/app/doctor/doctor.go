// Package doctor checks what vramprof depends on, and says how to fix what fails.
package doctor

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/vramprof/vramprof/internal/app/preflight"
	"github.com/vramprof/vramprof/internal/app/session"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
	"github.com/vramprof/vramprof/shim"
)

type verdict string

const (
	works   verdict = "ok"
	limited verdict = "note"
	fails   verdict = "no"
)

type report struct{ io.Writer }

func (r report) line(v verdict, subject, format string, args ...any) {
	fmt.Fprintf(r, "%-4s  %-11s  %s\n", v, subject, text.Printable(fmt.Sprintf(format, args...)))
}

// Examine prints the result of each check, and reports whether calls can be captured. If python is empty, it
// checks the python3 on PATH, if there is one. With withTrial, it also runs that Python's frameworks on a GPU.
func Examine(w io.Writer, python string, withTrial bool) bool {
	r := report{w}
	canCapture := r.sources()
	r.driver()
	r.gpus()
	r.pprof()
	if python != "" || withTrial {
		return r.python(cmp.Or(python, "python3"), withTrial) && canCapture
	}
	if path, err := exec.LookPath("python3"); err == nil {
		r.python(path, false)
	}
	return canCapture
}

func (r report) sources() bool {
	if err := preflight.CheckProc(); err != nil {
		r.line(fails, "/proc", "%v", err)
		return false
	}
	withEBPF := r.source("eBPF", session.OpenEBPF)
	return r.source("shim", shim.Open) || withEBPF
}

func (r report) source(name string, open func(source.Options) (source.Source, error)) bool {
	s, err := open(source.Options{})
	if err != nil {
		r.line(fails, name, "%v", err)
		return false
	}
	defer s.Close()
	r.line(works, name, "can capture calls")
	for _, limit := range s.Limits() {
		r.line(limited, name, "%s", limit)
	}
	return true
}

func (r report) driver() {
	path := gpu.DriverPath()
	if path == "" {
		r.line(fails, "CUDA driver", "%s is not on the library path; install NVIDIA's driver, "+
			"or start the container with --gpus", gpu.DriverName)
		return
	}
	sites, err := resolve(path)
	if err != nil || len(sites) == 0 {
		r.line(fails, "CUDA driver", "%s has none of the functions that vramprof hooks (%v); reinstall the driver", path, err)
		return
	}
	r.line(works, "CUDA driver", "%s, with %d functions to hook", path, len(sites))
}

func resolve(path string) ([]hooks.Site, error) {
	module, err := space.OpenModule(path)
	if err != nil {
		return nil, err
	}
	defer module.Release()
	return module.Sites()
}

func (r report) gpus() {
	inventory := gpu.Query()
	if inventory.Problem != "" {
		r.line(limited, "NVML", "%s, so profiles will say device=unknown; NVML comes with NVIDIA's driver", inventory.Problem)
		return
	}
	r.line(works, "NVML", "driver %s", inventory.Driver)
	for _, device := range inventory.Devices {
		r.line(works, fmt.Sprintf("GPU %d", device.Index), "%s, %s", device.Name, device.UUID)
	}
	view := inventory.Visible(os.Environ())
	var indexes []string
	for _, device := range view.Devices {
		if device == nil {
			r.line(limited, "GPU order", "%s", warnings.Warning{Message: view.Problem, Fix: view.Fix}.Text())
			return
		}
		indexes = append(indexes, fmt.Sprint(device.Index))
	}
	if len(indexes) == 0 {
		r.line(fails, "GPU order", "CUDA sees no GPU; check CUDA_VISIBLE_DEVICES")
	} else {
		r.line(works, "GPU order", "CUDA's devices are, in order, GPU %s", strings.Join(indexes, ", "))
	}
}

func (r report) pprof() {
	for _, viewer := range []string{"go", "pprof"} {
		if path, err := exec.LookPath(viewer); err == nil {
			r.line(works, "pprof", "available as %s", path)
			return
		}
	}
	r.line(limited, "pprof", "neither go nor pprof is on PATH; profiles include all function names, so you can open them on another machine")
}
