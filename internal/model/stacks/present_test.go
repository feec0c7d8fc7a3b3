package stacks

import (
	"strings"
	"testing"
)

var testFiles = map[string]*File{
	"app":    {Path: "/bin/app"},
	"cuda":   {Path: "/lib/libcuda.so.1"},
	"cudart": {Path: "/lib/libcudart.so.12"},
	"libc":   {Path: "/lib/libc.so.6"},
	"shim":   {Path: "/memfd:vramprof-shim-0a1b.so"},
	"c10":    {Path: "/site-packages/torch/lib/libc10_cuda.so"},
	"torch":  {Path: "/site-packages/torch/lib/libtorch_cpu.so"},
	"tf":     {Path: "/site-packages/tensorflow/libtensorflow_cc.so.2"},
	"python": {Path: "/bin/python3.12", IsPython: true},
}

// parse reads a stack, leaf first. A location is FILE!FUNCTION, with commas
// between inlined calls. FILE is one of testFiles, or else a script.
func parse(text string) (stack []*Location) {
	for word := range strings.FieldsSeq(text) {
		file, functions, _ := strings.Cut(word, "!")
		l := &Location{File: testFiles[file]}
		if l.File == nil && file != "" {
			l.Language = Python
		}
		for function := range strings.SplitSeq(functions, ",") {
			l.Frames = append(l.Frames, Frame{Function: function, File: file})
		}
		stack = append(stack, l)
	}
	return stack
}

func TestPresent(t *testing.T) {
	const (
		tensor = "cudart!cudaMalloc c10!malloc torch!at::native::empty_cuda torch!at::_ops::mm::call "
		module = "/site-packages/torch/nn/modules/module.py!Module._call_impl "
	)
	for _, c := range []struct {
		name, stack, op string
		want, category  string
		own             int
	}{
		{"CUDA goes", "cudart!libcudart.so+0x1 cudart!cudaMalloc app!load app!main libc!__libc_start_main", "",
			"load main __libc_start_main", Other, -1},
		{"a static runtime", "app!unnamed app!cudaMalloc app!cudaMalloc<float>,load app!main", "", "load main", Other, -1},
		{"cgo", "app!_cgo_0a1b_Cfunc_cudaMalloc app!runtime.asmcgocall app!runtime.cgocall app!main._Cfunc_cudaMalloc app!main.main", "",
			"main.main", Other, -1},
		{"another vramprof's shim", "shim!hook_entry app!unnamed app!cudaMalloc shim!hook_entry app!load app!main", "", "load main", Other, -1},
		{"something is left", "cuda!worker cuda!start", "", "start", Other, -1},
		{"a script", tensor + "python!_PyEval_EvalFrameDefault /train.py!step python!Py_RunMain libc!__libc_start_main", "",
			"step", Other, 0},
		{"a cut stack says so", tensor + "/train.py!step !" + Truncated, "", "step " + Truncated, Other, 0},
		{"only the framework", tensor + "libc!start_thread", "", "at::_ops::mm::call start_thread", Other, -1},
		{"the innermost rule decides", tensor + module + "/train.py!closure /site-packages/torch/optim/lbfgs.py!LBFGS.step", "",
			"Module._call_impl closure LBFGS.step", Activations, 1},
		{"parameters", tensor + "/site-packages/torch/nn/modules/linear.py!Linear.__init__ /train.py!<module>", "",
			"Linear.__init__ <module>", Parameters, 1},
		{"backward", tensor + "torch!torch::autograd::generated::MmBackward0::apply torch!torch::autograd::Engine::thread_main", "",
			"torch::autograd::generated::MmBackward0::apply torch::autograd::Engine::thread_main", Gradients, -1},
		{"an op", "tf!tsl::BFCAllocator::AllocateRaw tf!Compute libc!start_thread", "gradient_tape/dense/MatMul",
			"gradient_tape/dense/MatMul", Gradients, -1},
		{"any name of a model", "tf!Compute", "recommender/wide/MatMul", "recommender/wide/MatMul", Activations, -1},
	} {
		p, whole := newPresenter(), parse(c.stack)
		stack := p.present(whole, c.op, 0)
		var names []string
		for _, frame := range stack.Frames() {
			names = append(names, frame.Function)
		}
		if got := strings.Join(names, " "); got != c.want || stack.Category != c.category || stack.Own() != c.own {
			t.Errorf("%s: got %q, %s, %d; want %q, %s, %d", c.name, got, stack.Category, stack.Own(), c.want, c.category, c.own)
		}
	}
}

func TestStacksThatLookAlikeAreOne(t *testing.T) {
	p, caller := newPresenter(), parse("app!main")
	first := p.present(append(parse("cudart!cudaMalloc"), caller...), "", 0)
	if second := p.present(append(parse("cuda!cuMemAlloc_v2"), caller...), "", 0); second != first {
		t.Error("a hidden frame keeps two stacks apart")
	}
	if other := p.present(append(parse("app!load"), caller...), "", 0); other == first {
		t.Error("a frame that is shown does not keep two stacks apart")
	}
}
