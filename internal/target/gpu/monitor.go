package gpu

import (
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/vramprof/vramprof/internal/model/event"
)

// Timeout is how long a caller waits for a reading. It is shorter than the longest
// time that the agent lets a thread wait.
const Timeout = 1500 * time.Millisecond

// PauseAfter returns how long to wait before the next reading, given how long the last one
// took. A reading takes locks that the program's own calls need.
func PauseAfter(took time.Duration) time.Duration { return 20 * took }

// Monitor reads the usage, from any goroutine. It opens NVML when that is
// needed, so a driver that is loaded later is found.
type Monitor struct {
	lock chan struct{} // holds a value while NVML is in use
	open nvml.Interface
}

// NewMonitor does not open NVML yet.
func NewMonitor() *Monitor { return &Monitor{lock: make(chan struct{}, 1)} }

// Read returns nil without NVML, or if NVML is too slow. That limit also covers
// choose, which may have to wait for the list of GPUs.
func (m *Monitor) Read(choose func() []*event.Device) Usage {
	timeout := time.After(Timeout)
	select {
	case m.lock <- struct{}{}:
	case <-timeout:
		return nil
	}
	answer := make(chan Usage, 1)
	go func() {
		defer func() { <-m.lock }()
		answer <- m.read(choose())
	}()
	select {
	case usage := <-answer:
		return usage
	case <-timeout:
		return nil
	}
}

func (m *Monitor) read(devices []*event.Device) Usage {
	if len(devices) == 0 {
		return nil
	}
	if m.open == nil {
		opened := nvml.New()
		if opened.Init() != nvml.SUCCESS {
			return nil
		}
		m.open = opened
	}
	return library{m.open}.read(devices)
}

// Release closes NVML in the background, unless it is being read. While NVML is
// open, a GPU cannot be reset and the driver cannot be unloaded.
func (m *Monitor) Release() {
	select {
	case m.lock <- struct{}{}:
	default:
		return
	}
	go func() {
		defer func() { <-m.lock }()
		if m.open != nil {
			_ = m.open.Shutdown() // nothing can be done about a failure
			m.open = nil
		}
	}()
}
