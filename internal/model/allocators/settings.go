package allocators

import (
	"regexp"
	"strings"
)

// Settings has the options that a process has set for its allocators, with their values as the user wrote them.
// An option of PYTORCH_CUDA_ALLOC_CONF goes by its own name, such as expandable_segments. Any other goes by the
// name of its environment variable. A nil Settings means that they could not be read. Settings never change.
type Settings map[string]string

// Variable is an environment variable that a framework reads once. No other variable is ever recorded.
type Variable struct {
	Name   string
	ReadAt ReadAt
	// HasOptions says that its value is a list such as a:1,b:2. Only a framework's first such variable that is set counts.
	HasOptions bool
}

// ReadAt says when a framework reads a variable. A later change has no effect.
type ReadAt uint8

// The moments, in the order in which they come.
const (
	// FirstCall is when the framework first uses a GPU.
	FirstCall ReadAt = iota + 1
	// FirstArena is when its allocator first asks CUDA for memory.
	FirstArena
	// Unseen is a moment that vramprof does not see, so the latest value counts.
	Unseen
)

// These bound what the settings of one process add to a recording.
const maxSettings, maxSettingName, maxSettingValue = 64, 64, 256

// Set adds a setting, unless it is beyond the bounds.
func (s Settings) Set(name, value string) {
	_, known := s[name]
	if name != "" && len(name) <= maxSettingName && len(value) <= maxSettingValue && (known || len(s) < maxSettings) {
		s[name] = value
	}
}

var oneOption = regexp.MustCompile(`(\[[^\]]*\]?|[^,\[])+`)

// ParseOptions splits the value of a variable with options. As in PyTorch, white space does not count, and a value
// can be a list in brackets.
func ParseOptions(text string) Settings {
	options := Settings{}
	for _, option := range oneOption.FindAllString(strings.Join(strings.Fields(text), ""), -1) {
		// An option in capitals could be taken for a variable.
		if name, value, ok := strings.Cut(option, ":"); ok && name == strings.ToLower(name) {
			options.Set(name, value)
		}
	}
	return options
}
