package pyobject

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/space"
)

// interpreters gives the real ones to test against. The build tag frameworks adds every supported version.
var interpreters = map[string]func(*testing.T) string{
	"system": func(t *testing.T) string { return testenv.Tool(t, "python3") },
}

type values struct {
	Headers             string
	Numbers, Sums       map[uint64]int64
	Texts               map[uint64]string
	Instances, TooLarge uint64
}

func TestReaderEqualsInterpreter(t *testing.T) {
	for name, find := range interpreters {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(find(t), "testdata/values.py")
			cmd.Stderr = os.Stderr
			stdin, stdout := elftest.Must(cmd.StdinPipe()), elftest.Must(cmd.StdoutPipe())
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() {
				stdin.Close()
				_ = cmd.Wait()
			})
			var want values
			if err := json.NewDecoder(stdout).Decode(&want); err != nil {
				t.Fatal(err)
			}
			memory := elftest.Must(os.Open(fmt.Sprintf("/proc/%d/mem", cmd.Process.Pid)))
			defer memory.Close()
			s := elftest.Must(space.Read(uint32(cmd.Process.Pid), nil))
			defer s.Release()
			r := New(memory, new(cpython.Process).Locate(s).Layout)
			checkValues(t, r, want)
			checkInstances(t, r, slices.Collect(r.Elements(want.Instances)))
			checkLayout(t, r.layout, want.Headers)
		})
	}
}

func checkValues(t *testing.T, r *Reader, want values) {
	for object, number := range want.Numbers {
		if got, ok := r.Int(object); !ok || got != number || r.IsTrue(object) != (number != 0) || r.Text(object) != "" {
			t.Errorf("got %d, want %d", got, number)
		}
	}
	if got, ok := r.Int(want.TooLarge); ok {
		t.Errorf("2**60 was read as %d", got)
	}
	for object, text := range want.Texts {
		if got := r.Text(object); got != text {
			t.Errorf("got %q, want %q", got, text)
		}
	}
	for dict, sum := range want.Sums {
		for key, value := range r.Items(dict) {
			number, _ := r.Int(value)
			if sum -= number; r.Text(key) != fmt.Sprint(number) {
				t.Fatalf("the key of %d is %q", number, r.Text(key))
			}
		}
		if sum != 0 || r.Item(dict, "0") != 0 || !r.IsTrue(r.Item(dict, "1")) {
			t.Errorf("a dict of %d items was misread", r.Len(dict))
		}
	}
}

func checkInstances(t *testing.T, r *Reader, instances []uint64) {
	if len(instances) != 3 {
		t.Fatalf("got %d instances", len(instances))
	}
	number := func(object uint64) int64 {
		n, _ := r.Int(object)
		return n
	}
	for i, instance := range instances {
		if number(r.Attr(instance, "stored")) != 2 || r.Attr(instance, "missing") != 0 {
			t.Errorf("the attributes of instance %d were misread", i)
		}
	}
	derived := r.TypeOf(instances[0])
	if number(r.Attr(instances[0], "slot")) != 1 || number(derived.Attr("shared")) != 7 {
		t.Error("a slot or a class attribute was misread")
	}
	if derived.FullName() != "__main__.Derived" || !derived.Is("__main__.Base") || !derived.Is("object") || derived.Is("other.Base") {
		t.Errorf("the bases of %s were misread", derived.FullName())
	}
}

func checkLayout(t *testing.T, got *layout, headers string) {
	if _, err := os.Stat(filepath.Join(headers, "Python.h")); err != nil {
		testenv.Lacks(t, "Python's headers: %v", err)
	}
	program := elftest.Build(t, "gcc", "-I"+headers, "-I"+filepath.Join(headers, "internal"),
		"-I"+filepath.Join(headers, "internal", "mimalloc"), "testdata/offsets.c")
	var want layout
	if err := json.Unmarshal([]byte(elftest.Run(t, program)), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(&want, got); diff != "" {
		t.Errorf("(-headers +table):\n%s", diff)
	}
}
