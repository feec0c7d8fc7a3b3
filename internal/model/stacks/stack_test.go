package stacks

import (
	"strings"
	"testing"
)

func TestInstalledPythonScripts(t *testing.T) {
	hashed := "/tmp/torchinductor/q7/c" + strings.Repeat("q7a", 17)
	for file, want := range map[string]bool{
		"/env/site-packages/torch/nn.py": true, "/usr/dist-packages/a.py": true, "/usr/lib64/python3.14t/os.py": true,
		"<frozen runpy>": true, "<eval_with_key>.3": true, "/tmp/__autograph_generated_file1.py": true, hashed + ".py": true,
		hashed + "a.py": false, "/src/python3/train.py": false, "/src/my-site-packages/a.py": false, "<string>": false, "": false,
	} {
		if got := Python.IsInstalled(file); got != want {
			t.Errorf("IsInstalled(%q) is %v", file, got)
		}
	}
}

func TestKeysTellFramesApart(t *testing.T) {
	seen := map[Key][]Frame{}
	a, b := Frame{Function: "a", File: "b", Line: 1}, Frame{Function: "b", File: "a", Line: 1}
	for _, frames := range [][]Frame{{a}, {b}, {a, b}, {b, a}, {a, a}, {a, {}}, {{}, a}, {{Function: "a", File: "b", Line: 2}}} {
		key := (&Stack{Locations: []*Location{{Frames: frames}}}).Key()
		if other, known := seen[key]; known {
			t.Errorf("%v and %v have one key", frames, other)
		}
		seen[key] = frames
	}
}
