package bpf

import (
	"errors"
	"math"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"

	"github.com/vramprof/vramprof/internal/base/descriptors"
	"github.com/vramprof/vramprof/internal/base/safepath"
	"github.com/vramprof/vramprof/internal/target/space"
)

// place is the offset of a probe in a file, and the cookie that its program receives.
type place struct{ offset, cookie uint64 }

// probes are on one file.
type probes []link.Link

// linker places and removes probes in the way that the kernel allows.
type linker interface {
	// attachType is the one that the programs must be loaded with.
	attachType() ebpf.AttachType
	// link places all of the probes or none. PID 0 stands for every process.
	link(module *space.Module, program *ebpf.Program, pid uint32, entries, returns []place) (probes, error)
	// unlink returns at once. Closing a link takes tens of milliseconds, and also waits until no thread is in
	// a probe.
	unlink(probes)
	// unlinkNow returns once the probes no longer fire.
	unlinkNow(probes)
	// finish makes sure that every unlinked probe is removed, even if vramprof exits.
	finish()
}

func chooseLinker() (linker, error) {
	if err := features.HaveBPFLinkUprobeMulti(); errors.Is(err, ebpf.ErrNotSupported) {
		return &perfLinker{}, nil
	} else if err != nil {
		return nil, err
	}
	program, err := emptyProgram(ebpf.AttachTraceUprobeMulti)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	exe, err := link.OpenExecutable("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	// The first kernels with these links fired for one thread only. The fix for
	// that also changed the error for a negative PID.
	_, err = exe.UprobeMulti(nil, program, &link.UprobeMultiOptions{Addresses: []uint64{1}, PID: math.MaxUint32})
	if errors.Is(err, os.ErrNotExist) {
		return &perfLinker{}, nil
	}
	return &multiLinker{}, nil
}

var doNothing = asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}

func emptyProgram(attachType ebpf.AttachType) (*ebpf.Program, error) {
	return ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.Kprobe, AttachType: attachType, License: "GPL", Instructions: doNothing})
}

// executable names the file by its descriptor, so the module must be retained.
func executable(module *space.Module) (*link.Executable, error) {
	if module.File == nil {
		return nil, errors.New("it is not a file")
	}
	return link.OpenExecutable(safepath.Through(module.File.Descriptor()))
}

// multiLinker has one link for all of a file's entries, and one for its returns.
type multiLinker struct{ closing sync.WaitGroup }

func (*multiLinker) attachType() ebpf.AttachType { return ebpf.AttachTraceUprobeMulti }

func (m *multiLinker) link(module *space.Module, program *ebpf.Program, pid uint32, entries, returns []place) (probes, error) {
	exe, err := executable(module)
	if err != nil {
		return nil, err
	}
	var links probes
	add := func(places []place, attach func([]string, *ebpf.Program, *link.UprobeMultiOptions) (link.Link, error)) {
		if err != nil || len(places) == 0 {
			return
		}
		options := link.UprobeMultiOptions{PID: pid}
		for _, p := range places {
			options.Addresses, options.Cookies = append(options.Addresses, p.offset), append(options.Cookies, p.cookie)
		}
		// The kernel checks for a free descriptor last, and such a late failure can block; see
		// requestTimeout.
		if err = descriptors.CheckSpare(); err != nil {
			return
		}
		var l link.Link
		if l, err = attach(nil, program, &options); err == nil {
			links = append(links, l)
		}
	}
	add(entries, exe.UprobeMulti)
	add(returns, exe.UretprobeMulti)
	if err != nil {
		m.unlink(links)
		return nil, err
	}
	return links, nil
}

// closers limits the threads that wait in the kernel for a link to close.
var closers = make(chan struct{}, 256)

func (m *multiLinker) unlink(links probes) {
	for _, l := range links {
		m.closing.Go(func() {
			closers <- struct{}{}
			// A locked thread ends with its goroutine. Otherwise Go would keep hundreds after a burst of
			// exits.
			runtime.LockOSThread()
			l.Close()
			<-closers
		})
	}
}

// The kernel takes the probes out first, and then waits for every thread that is
// in any probe. One of those may be waiting for us.
func (m *multiLinker) unlinkNow(links probes) {
	var started, closed sync.WaitGroup
	for _, l := range links {
		started.Add(1)
		closed.Add(1)
		m.closing.Go(func() {
			defer closed.Done()
			started.Done()
			l.Close()
		})
	}
	started.Wait()
	awaitAtMost(200*time.Millisecond, closed.Wait)
}

func awaitAtMost(limit time.Duration, job func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		job()
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}

func (m *multiLinker) finish() { m.closing.Wait() }
