package settings

import (
	"io"
	"maps"
	"regexp"
	"strings"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/target/space"
)

// torchConfig reads the object in which PyTorch keeps the options of its allocator. Unlike the environment, that
// has what a call has set, and does not have what was set too late.
type torchConfig struct {
	// unsearched has the libraries that no reading has needed yet. Those of a forked worker stay here.
	unsearched []*space.Mapping
	// pointers has the addresses of the pointers to the CUDAAllocatorConfig, which has the options in older versions.
	// Several libraries define that pointer, and the loader chooses one.
	pointers []uint64
	// statics has addresses of which one is that of the AcceleratorAllocatorConfig of newer versions.
	statics []uint64
	// options are those of the last reading.
	options allocators.Settings
}

const (
	cudaConfig        = "_ZZN3c104cuda20CUDACachingAllocator19CUDAAllocatorConfig8instanceEvE10s_instance"
	acceleratorConfig = "_ZN3c1016CachingAllocator26AcceleratorAllocatorConfig8instanceEv"

	expandableSegments = "expandable_segments"
)

var torchLibraries = regexp.MustCompile(`/lib(c10|c10_cuda|torch_cuda|torch_python)\.so`)

// resetOptions go back to their defaults whenever PyTorch parses a list of options. The others stay.
var resetOptions = []string{"max_split_size_mb", "roundup_power2_divisions", "garbage_collection_threshold"}

func (c *torchConfig) addModule(m *space.Mapping) {
	if torchLibraries.MatchString(m.Path) {
		c.unsearched = append(c.unsearched, m)
	}
}

func (c *torchConfig) search() {
	for _, m := range c.unsearched {
		if address, found := m.Export(cudaConfig); found {
			c.pointers = append(c.pointers, address)
		}
		c.statics = append(c.statics, m.StaticsOf(acceleratorConfig)...)
	}
	c.unsearched = nil
}

// read returns the options in effect. Until PyTorch has read them, and in a build whose object is not as
// expected, those are the ones from the environment.
func (c *torchConfig) read(memory io.ReaderAt, fromEnvironment allocators.Settings) allocators.Settings {
	c.search()
	state, found := c.state(space.Words{ReaderAt: memory})
	if !found {
		c.options = fromEnvironment
		return c.options
	}
	options := allocators.ParseOptions(state.lastList)
	if !maps.Equal(options, fromEnvironment) && state.lastList != "" {
		// The last list may be that of a call, which leaves most earlier options as they are.
		earlier := maps.Clone(c.options)
		for _, name := range resetOptions {
			delete(earlier, name)
		}
		for name, value := range earlier {
			if _, isReplaced := options[name]; !isReplaced {
				options.Set(name, value)
			}
		}
	}
	if isListed := strings.EqualFold(options[expandableSegments], "true"); state.expandable && !isListed {
		options.Set(expandableSegments, "True")
	} else if !state.expandable && isListed {
		delete(options, expandableSegments)
	}
	c.options = options
	return options
}

// torchState is what the object says.
type torchState struct {
	// lastList is the last list of options that PyTorch has parsed, from the environment or from a call.
	lastList   string
	expandable bool
}

func (c *torchConfig) state(w space.Words) (torchState, bool) {
	for _, pointer := range c.pointers {
		if state, found := cudaLayout.read(w, w.At(pointer)); found {
			return state, true
		}
	}
	for _, address := range c.statics {
		if state, found := acceleratorLayout.read(w, address); found {
			return state, true
		}
	}
	return torchState{}, false
}
