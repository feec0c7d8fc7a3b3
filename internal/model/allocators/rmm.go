package allocators

import "regexp"

// RMM is the memory manager of RAPIDS. It has no hooks, and is listed so that vramprof can say
// that all of its pool counts as used.
var _ = register(Descriptor{
	Name: "RMM",
	Frameworks: []Framework{{
		Name: "RMM", Packages: []string{"rmm"}, Files: regexp.MustCompile(`/librmm\.so|/rmm/(librmm|pylibrmm|_lib)/.*\.so$`),
	}},
})
