package stacks

import "testing"

func TestWrappers(t *testing.T) {
	const packages = "/env/lib/python3.12/site-packages/"
	for frame, want := range map[Frame]bool{
		{Function: "Module._call_impl", File: packages + "torch/nn/modules/module.py"}:                               true,
		{Function: "context_decorator.<locals>.decorate_context", File: packages + "torch/utils/_contextlib.py"}:     true,
		{Function: "can_return_tuple.<locals>.wrapper", File: packages + "transformers/utils/generic.py"}:            true,
		{Function: "filter_traceback.<locals>.error_handler", File: packages + "keras/src/utils/traceback_utils.py"}: true,
		{Function: "BaseProcess.run", File: "/env/lib/python3.12/multiprocessing/process.py"}:                        true,
		{Function: "Module._apply", File: packages + "torch/nn/modules/module.py"}:                                   false,
		{Function: "Linear.forward", File: packages + "torch/nn/modules/linear.py"}:                                  false,
		{Function: "ModelWrapper.forward", File: packages + "peft/wrapper.py"}:                                       false,
		{Function: "timed.<locals>.wrapper", File: "/app/train.py"}:                                                  false,
	} {
		if got := (&Location{Language: Python, Frames: []Frame{frame}}).IsWrapper(); got != want {
			t.Errorf("%s in %s is a wrapper: %t", frame.Function, frame.File, got)
		}
	}
}
