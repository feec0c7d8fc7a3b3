package allocators

// Settings has the options that a process has set for its allocators, with their values as the user wrote them.
// An option of PYTORCH_CUDA_ALLOC_CONF goes by its own name, such as expandable_segments. Any other goes by the
// name of its environment variable. A nil Settings means that they could not be read.
type Settings map[string]string
