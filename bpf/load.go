package bpf

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/wire"
)

// How long a traced thread waits for vramprof. The silence timeouts apply when there is no heartbeat.
const (
	silenceTimeout         = 3 * time.Second
	losslessSilenceTimeout = 10 * time.Minute
	// requestTimeout breaks a deadlock: a link that fails late waits in the kernel
	// for every thread that is in a probe, even one that waits for that link.
	requestTimeout = 30 * time.Second
	// agentRequestTimeout also ends a wait for an agent that is merely slow.
	agentRequestTimeout = 2 * time.Second
)

// LimitThreads sets how many threads may remove probes, and how many may trace children. Without it, they
// could use up a limit on processes that the command also needs. Call it before [Open].
func LimitThreads(most uint64) {
	closers, maxWaiting = make(chan struct{}, min(most, uint64(cap(closers)))), int32(min(most, uint64(maxWaiting)))
}

// kernel is all that has been loaded into the kernel.
type kernel struct {
	probesObjects
	control *probesControl
	rules   *wire.RuleCache
	linker  linker

	// killsUnderSeccomp says that a return probe kills a process under seccomp.
	killsUnderSeccomp bool

	links  []io.Closer
	mapped [][]byte
}

func loadKernel(options source.Options) (*kernel, error) {
	if err := checkPrivileges(); err != nil {
		return nil, err
	}
	k := &kernel{}
	if err := k.load(options); err != nil {
		k.close()
		return nil, explain(err)
	}
	return k, nil
}

func (k *kernel) load(options source.Options) (err error) {
	if k.linker, err = chooseLinker(); err != nil {
		return err
	}
	tried := make(chan error, 1)
	go func() {
		var err error
		k.killsUnderSeccomp, err = killedByFilter(k.linker, returnProbeSyscall)
		tried <- err
	}()
	return cmp.Or(k.loadPrograms(options), <-tried)
}

func (k *kernel) loadPrograms(options source.Options) error {
	types := btf.NewCache()
	if _, err := types.Kernel(); err != nil {
		return fmt.Errorf("the kernel has no BTF (CONFIG_DEBUG_INFO_BTF): %w", err)
	}
	spec, err := loadProbes()
	if err != nil {
		return err
	}
	wait := silenceTimeout
	if options.Lossless {
		wait = losslessSilenceTimeout
	}
	longest := requestTimeout
	if options.Scope != nil {
		wait, longest = agentRequestTimeout/2, agentRequestTimeout
	}
	if err := errors.Join(
		spec.Variables[probesVarRequestTimeoutNs].Set(uint64(longest)),
		spec.Variables[probesVarMaxDiscoveryWaiters].Set(uint32(max(runtime.NumCPU()/2, 1))),
		spec.Variables[probesVarFollowsForks].Set(options.Scope == nil),
		spec.Variables[probesVarLossless].Set(options.Lossless),
		spec.Variables[probesVarSilenceTimeoutNs].Set(uint64(wait)),
	); err != nil {
		return err
	}
	if options.Scope == nil {
		// Verifying it would only delay the start.
		spec.Programs[probesProgOnDiscovery].Instructions = doNothing
	}
	spec.Programs[probesProgOnCall].AttachType = k.linker.attachType()
	spec.Programs[probesProgOnDiscovery].AttachType = k.linker.attachType()
	if err := spec.LoadAndAssign(&k.probesObjects, &ebpf.CollectionOptions{Cache: types}); err != nil {
		return err
	}
	if err := k.share(); err != nil {
		return err
	}
	if _, err := k.IdentifyTracer.Run(nil); err != nil {
		return err
	}
	for _, program := range []*ebpf.Program{k.OnFork, k.OnExec, k.OnExit} {
		l, err := link.AttachTracing(link.TracingOptions{Program: program})
		if err != nil {
			return err
		}
		k.links = append(k.links, l)
	}
	return nil
}

// share maps the arrays that both sides use.
func (k *kernel) share() error {
	for _, m := range []*ebpf.Map{k.Control, k.Hooks, k.Rules} {
		size := int(m.ValueSize() * m.MaxEntries())
		memory, err := unix.Mmap(m.FD(), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		if err != nil {
			return fmt.Errorf("mapping %v: %w", m, err)
		}
		k.mapped = append(k.mapped, memory)
	}
	k.control = (*probesControl)(unsafe.Pointer(&k.mapped[0][0]))
	k.control.SilentAt = math.MaxUint32
	wire.WriteHookTable(k.mapped[1])
	k.rules = wire.NewRuleCache(k.mapped[2])
	return nil
}

func (k *kernel) close() error {
	var errs []error
	for _, l := range k.links {
		errs = append(errs, l.Close())
	}
	if k.linker != nil {
		k.linker.finish()
	}
	for _, memory := range k.mapped {
		errs = append(errs, unix.Munmap(memory))
	}
	return errors.Join(append(errs, k.Close())...)
}

// ErrPrivileges means that the process has neither CAP_SYS_ADMIN, nor both CAP_BPF and CAP_PERFMON. [Open]
// wraps it, so test for it with [errors.Is].
var ErrPrivileges = errors.New("eBPF needs root, or CAP_BPF and CAP_PERFMON")

const privilegeFix = "use `vramprof run --sudo`, give vramprof those capabilities, or use `--source shim`"

func has(capability int) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[capability/32].Effective&(1<<(capability%32)) != 0
}

func checkPrivileges() error {
	if has(unix.CAP_SYS_ADMIN) || has(unix.CAP_BPF) && has(unix.CAP_PERFMON) {
		return nil
	}
	return source.Obstacle{Message: ErrPrivileges.Error(), Fix: privilegeFix, Cause: ErrPrivileges}
}

// isTooOld only chooses the error message. An old kernel with backported features still loads the probes.
func isTooOld(release string) bool {
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	return err == nil && (major < 6 || major == 6 && minor < 1)
}

func explain(err error) error {
	var system unix.Utsname
	_ = unix.Uname(&system)
	if release := unix.ByteSliceToString(system.Release[:]); isTooOld(release) {
		return source.Obstacle{Message: "eBPF needs Linux 6.1 or later, and this is " + release, Fix: "use `vramprof run --source shim`"}
	}
	if rejected, ok := errors.AsType[*ebpf.VerifierError](err); ok && len(rejected.Log) > 0 {
		return source.Obstacle{Message: "the kernel rejected the probes", Fix: fmt.Sprintf("please report this with its log: %+v", rejected)}
	}
	if errors.Is(err, os.ErrPermission) {
		return source.Obstacle{
			Message: "the kernel refuses eBPF although vramprof has the capabilities, as it does in a user namespace or a container with a seccomp profile",
			Fix:     "use `--source shim`, or a privileged container",
		}
	}
	return fmt.Errorf("cannot load the eBPF probes: %w", err)
}
