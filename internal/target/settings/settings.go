// Package settings reads the settings of a process's allocators.
package settings

import (
	"io"
	"maps"
	"slices"

	"github.com/vramprof/vramprof/internal/base/environ"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// Reader follows the settings of one process. The zero value is ready.
type Reader struct {
	frameworks []*framework
	torch      torchConfig
}

// framework is one that the process has loaded.
type framework struct {
	*allocators.Framework
	// showsArenas says that the function that makes arenas has a name in this build.
	showsArenas bool
	// reached is how far it has come, and settled how far it had come at the last reading.
	reached, settled allocators.ReadAt
	// values has the variables that are set.
	values map[string]string
}

// AddModule is told of each new file of the process. It reports whether that has a framework with settings.
func (r *Reader) AddModule(m *space.Mapping) bool {
	r.torch.addModule(m)
	known := frameworkIn(m)
	if known == nil || known.Variables == nil {
		return false
	}
	if r.find(known) == nil {
		r.frameworks = append(r.frameworks, &framework{Framework: known, values: map[string]string{}})
	}
	if m.Defines(calls.Grow) {
		r.find(known).showsArenas = true
	}
	return true
}

func frameworkIn(m *space.Mapping) *allocators.Framework {
	if m == nil || m.Module == nil {
		return nil
	}
	sites, _ := m.Module.Sites()
	for _, site := range sites {
		if known := allocators.FrameworkOf(site.Hook().Library); known != nil {
			return known
		}
	}
	return m.Module.Framework()
}

func (r *Reader) find(known *allocators.Framework) *framework {
	for _, f := range r.frameworks {
		if f.Framework == known {
			return f
		}
	}
	return nil
}

// NoteFrame is told of an address on the stack of a call to CUDA. It reports whether that shows that a framework
// has just read some variables. Read must then be called before the thread goes on.
func (r *Reader) NoteFrame(m *space.Mapping, pc uint64) bool {
	if r.IsEmpty() {
		return false
	}
	f := r.find(frameworkIn(m))
	if f == nil {
		return false
	}
	sites, _ := m.Module.Sites()
	grows := func(s hooks.Site) bool { return s.Hook().Op == calls.Grow && pc-m.Bias-s.Address < s.Size }
	if f.reached = max(f.reached, allocators.FirstCall); !f.showsArenas || slices.ContainsFunc(sites, grows) {
		f.reached = allocators.FirstArena
	}
	return f.reached != f.settled
}

// IsEmpty reports whether the process has no framework with settings.
func (r *Reader) IsEmpty() bool { return len(r.frameworks) == 0 }

// Read returns the settings that are in effect, given the process's variables as they are now. A variable that
// its framework has yet to read counts as in effect.
func (r *Reader) Read(memory io.ReaderAt, env []string) allocators.Settings {
	all := allocators.Settings{}
	for _, f := range r.frameworks {
		f.update(env)
		options, isListed := "", false
		for _, v := range f.Variables {
			switch value, isSet := f.values[v.Name]; {
			case isSet && !v.HasOptions:
				all.Set(v.Name, value)
			case isSet && !isListed:
				options, isListed = value, true
			}
		}
		parsed := allocators.ParseOptions(options)
		if f.Allocator == allocators.PyTorch {
			parsed = r.torch.read(memory, parsed)
		}
		for _, name := range slices.Sorted(maps.Keys(parsed)) {
			all.Set(name, parsed[name])
		}
	}
	return all
}

func (f *framework) update(env []string) {
	for _, v := range f.Variables {
		if v.ReadAt <= f.settled {
			continue
		}
		delete(f.values, v.Name)
		if value, isSet := environ.Lookup(env, v.Name); isSet {
			f.values[v.Name] = value
		}
	}
	f.settled = f.reached
}
