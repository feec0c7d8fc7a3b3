package allocators

import "regexp"

// ONNX Runtime's pool has no hooks. It is listed so that vramprof can say that all of it counts as used.
var _ = register(Descriptor{
	Name: "ONNXRuntime",
	Frameworks: []Framework{{
		Name: "ONNX Runtime", Packages: []string{"onnxruntime"}, Files: regexp.MustCompile(`/libonnxruntime_providers_(cuda|tensorrt)\.so`),
	}},
})
