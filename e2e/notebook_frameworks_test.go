//go:build frameworks

package e2e

import (
	"encoding/json"
	"html"
	"regexp"
	"slices"
	"strconv"
	"testing"
)

func TestNotebookShowsTheReport(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		j.usePackageSource()
		j.setenv("CUDASIM_CAPACITY", "8G")
		j.setenv("REPORT", j.path("output.json"))
		r := j.run(append(j.inEnvironment("torch216", "python"), workload(t, "../cases/notebook_out_history.py"))...)

		var output map[string]string
		must(t, json.Unmarshal([]byte(contents(j.path("output.json"))), &output))
		const answer = `The memory that Out\[\*\] holds keeps growing: by 3\.0 GiB`
		wantMatches(t, "the text", output["text/plain"], answer, `<module>  Cell In\[2\]:1\b`)
		frame := regexp.MustCompile(`^<iframe [^>]*srcdoc="([^"]+)"`).FindStringSubmatch(output["text/html"])
		if frame == nil {
			t.Fatalf("the output has no frame: %.200s", output["text/html"])
		}
		wantMatches(t, "the page", pageData(t, html.UnescapeString(frame[1])), answer)

		// The first cell sets up, and each of the next twelve leaves one result.
		for cell := 2; cell <= 13; cell++ {
			isInCell := func(f pythonFrame) bool { return f.File == "Cell In["+strconv.Itoa(cell)+"]" && f.Line == 1 }
			results := slices.DeleteFunc(r.heap.where("state=used", "shape=8192x8192"), func(s sample) bool {
				return !slices.ContainsFunc(s.pythonFrames(), isInCell)
			})
			j.wantEqual("the bytes of cell "+strconv.Itoa(cell), inUse(results), 256*mib)
		}
	})
}

func TestTerminalIPythonNamesItsCells(t *testing.T) {
	onSource(t, shimSource, func(_ *testing.T, j *job) {
		const script = `from IPython import InteractiveShell
shell = InteractiveShell.instance()
shell.run_cell("import ctypes; cuda = ctypes.CDLL('libcudart.so.12')", store_history=True)
shell.run_cell("pass\ncuda.cudaMalloc(ctypes.byref(ctypes.c_void_p()), 1 << 20)", store_history=True)`
		r := j.run(append(j.inEnvironment("torch216", "python"), "-c", script)...)
		r.wantInReport(`<module>  Cell In\[2\]:2\b`)
	})
}
