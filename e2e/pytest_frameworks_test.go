//go:build frameworks

package e2e

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// pytestJob has a fresh venv with the wheel, which borrows PyTorch and pytest. It has no privileges.
type pytestJob struct {
	*job
	python string
}

func newPytestJob(t *testing.T, suites ...string) pytestJob {
	t.Helper()
	t.Parallel()
	j := pytestJob{job: newJob(t, shimSource)}
	j.python = j.venvWithWheel()
	path := []string{workload(t, "../suites/site-packages")}
	for _, environment := range []string{"pytest", "torch216"} {
		path = append(path, onlyMatch(t, testenv.CondaEnv(t, environment), "lib/python3.*/site-packages"))
	}
	j.setenv("PYTHONPATH", strings.Join(path, ":"))
	for _, suite := range suites {
		j.copy(workload(t, "../suites/"+suite), suite)
	}
	return j
}

func (j pytestJob) pytest(status int, args ...string) string {
	j.t.Helper()
	python := j.inEnvironment("torch216", j.python)
	return j.printedBy(status, slices.Concat(j.wrapper, python, []string{"-m", "pytest", "--junitxml=results.xml"}, args)...)
}

// results returns the outcome of each test, and the message of each that did not pass.
func (j pytestJob) results() (outcomes, messages map[string]string) {
	j.t.Helper()
	var file struct {
		Tests []struct {
			Name     string `xml:"name,attr"`
			Problems []struct {
				XMLName xml.Name
				Text    string `xml:",chardata"`
			} `xml:",any"`
		} `xml:"testsuite>testcase"`
	}
	must(j.t, xml.Unmarshal([]byte(contents(j.path("results.xml"))), &file))
	outcomes, messages = map[string]string{}, map[string]string{}
	for _, test := range file.Tests {
		outcomes[test.Name] = "passed"
		for _, p := range test.Problems {
			outcomes[test.Name], messages[test.Name] = p.XMLName.Local, p.Text
		}
	}
	return outcomes, messages
}

func TestPytestFailsExactlyTheLeakingTests(t *testing.T) {
	t.Parallel()
	const suite = "leaky_test_suite.py"
	for name, flags := range map[string][]string{"alone": nil, "xdist": {"-n", "2"}} {
		t.Run(name, func(t *testing.T) {
			j := newPytestJob(t, suite)
			printed := j.pytest(1, append(flags, "--vramprof", "--vramprof-output", "my 100% out", suite)...)

			want, sizes := map[string]string{"test_cached_embeddings": "failure"}, map[string]string{"test_cached_embeddings": "512 MiB"}
			for i := range 20 {
				want[fmt.Sprintf("test_clean_a[%d]", i)], want[fmt.Sprintf("test_clean_b[%d]", i)] = "passed", "passed"
			}
			for i := range 8 {
				test := fmt.Sprintf("test_registry[%d]", i)
				want[test], sizes[test] = "failure", "16 MiB"
			}
			outcomes, messages := j.results()
			j.wantEqual("the outcomes", outcomes, want)
			before, _, _ := strings.Cut(contents(j.path(suite)), "# ALLOCATES")
			for test, size := range sizes {
				wantMatches(t, "the message of "+test, messages[test], `The test left `+size+` of GPU memory behind, in leaky_test_suite\.CACHE\[\*\]\n`,
					fmt.Sprintf(`make  %s:%d\n`, suite, strings.Count(before, "\n")+1))
				wantMatches(t, "the output", printed, `FAILED `+regexp.QuoteMeta(suite+"::"+test))
			}
			wantMatches(t, "the output", printed, `largest peaks of GPU memory =+\n +512\.0 MiB  `+suite+`::test_cached_embeddings\n`, `9 failed, 40 passed in .*\n$`)

			heap := readProfile(t, j.path("my 100% out", "heap.pb.gz"))
			j.wantEqual("the bytes in a test's range", inUse(heap.where("range="+suite+"::test_registry[3]")), 16*mib)
		})
	}
}

func TestPytestVerdicts(t *testing.T) {
	const suite = "kinds_of_tests.py"
	j := newPytestJob(t, suite)
	printed := j.pytest(1, "--vramprof", "--strict-markers", "-p", "no:rerunfailures", suite)
	outcomes, messages := j.results()
	byWord := map[string]string{"clean": "passed", "leaks": "failure", "over": "failure", "fails": "failure", "broken": "error", "skipped": "skipped"}
	j.wantEqual("the number of tests", len(outcomes), 34)
	for test, outcome := range outcomes {
		j.wantEqual("the outcome of "+test, outcome, byWord[groups(`(`+strings.Join(keys(byWord), "|")+`)`, test)[0]])
	}
	for test, pattern := range map[string]string{
		"test_leaks_in_its_fixture":         `left 6\.0 MiB .* in kinds_of_tests\.KEPT\[\*\]\n(?s:.*) untidy  kinds_of_tests\.py:\d+\n`,
		"test_leaks_into_a_library":         `left 10 MiB .* in tinylib\.registry\[\*\]\n`,
		"test_leaks_into_its_own_cache":     `left 12 MiB .* in kinds_of_tests\.embed\{lru_cache of embed\}`,
		"test_leaks_through_a_hook":         `left 4\.0 MiB .*\{closure outputs of`,
		"test_leaks_in_place_of_another[1]": `left 14 MiB .* in kinds_of_tests\.LAST\n`,
		"test_leaks_inside_a_range[0]":      `left 16 MiB .* in kinds_of_tests\.KEPT\[\*\]\n`,
		"test_leaks_inside_a_range[1]":      `left 16 MiB .* in kinds_of_tests\.KEPT\[\*\]\n`,
		"test_leaks_an_attribute":           `left 18 MiB .* in self\.result\n`,
		"test_leaks_straight_from_cuda":     `left 20 MiB of GPU memory behind\n(?s:.*)no Python variable`,
		"test_over_its_limit":               `^The test had 36\.0 MiB of GPU memory in use, and its limit is 32\.0 MiB .*$`,
		"test_fails_by_itself":              `AssertionError$`,
		"test_broken_size":                  `^The marker vramprof_peak_limit is wrong: "32 bananas" is not a size; .*$`,
		"test_broken_without_size":          `^The marker vramprof_peak_limit is wrong: it needs one size, .*$`,
	} {
		wantMatches(t, "the message of "+test, messages[test], pattern)
	}
	// The first of these also makes the fixture and the workspaces, which must not count.
	peaks := regexp.MustCompile(`(\S+ MiB)  \S+::test_clean_gradients_of_a_shared_model`).FindAllStringSubmatch(printed, -1)
	if len(peaks) != 2 || peaks[0][1] != peaks[1][1] {
		t.Errorf("two equal tests have the peaks %q", peaks)
	}
	wantMatches(t, "the output", printed, `MiB  workspaces`, ` 4\.0 MiB  held by fixtures`, ` 4\.0 MiB  caches of libraries`)
	onlyMatch(t, j.dir, ".vramprof/pytest-*/report.html")
}

func TestPytestCannotTellWithoutHolders(t *testing.T) {
	const suite = "kinds_of_tests.py"
	j := newPytestJob(t, suite)
	j.flags = []string{"--no-holders"}
	// The first of the two tests leaves the gradients. After the second, the fixture is gone.
	r := j.run(append(j.inEnvironment("torch216", j.python), "-m", "pytest", "--vramprof", "-k", "shared_model", suite)...)
	wantMatches(t, "the output", r.stdout, `1 test was not checked: tensors were left, but the Python heap was not read`)
}

// A suite that needs no framework, and so starts quickly.
const quickSuite = `import ctypes, os
def test_leak():
    ctypes.CDLL("libcudart.so.12").cudaMalloc(ctypes.byref(ctypes.c_void_p()), 1 << 20)
def test_untraced():
    assert "VRAMPROF_SOCKET" not in os.environ
`

func TestPytestPluginDoesNothingWithoutItsFlag(t *testing.T) {
	j := newPytestJob(t)
	j.write("test_quick.py", quickSuite+"import pytest\npytestmark = pytest.mark.vramprof_peak_limit('1K')\n")
	if printed := j.pytest(0, "--strict-markers", "-q"); strings.Contains(printed, "GPU") {
		t.Errorf("pytest printed:\n%s", printed)
	}
	if _, err := os.Stat(j.path(".vramprof")); err == nil {
		t.Error("the plugin has made its folder")
	}
}

func TestPytestWaysToStart(t *testing.T) {
	j := newPytestJob(t)
	j.write("test_quick.py", quickSuite)
	const leak = `The test left 1\.0 MiB of GPU memory behind`
	wantMatches(t, "the output with reruns", j.pytest(1, "--vramprof", "-k", "leak", "--reruns", "1"), leak, `1 failed, 1 deselected, 1 rerun`)

	j.write("elsewhere/site-packages/installed/__init__.py", "")
	j.write("elsewhere/site-packages/installed/test_own.py", "import torch\nKEPT = []\ndef test(): KEPT.append(torch.empty(1 << 18, device='cuda'))\n")
	j.setenv("PYTHONPATH", j.path("elsewhere", "site-packages")+":"+j.getenv("PYTHONPATH"))
	wantMatches(t, "the output for installed tests", j.pytest(1, "--vramprof", "--pyargs", "installed"), leak)
	must(t, os.RemoveAll(j.path("elsewhere")))

	j.write("pytest.ini", "[pytest]\naddopts = --vramprof -k leak\n")
	for range 3 {
		wantMatches(t, "the output with addopts", j.pytest(1), leak)
	}
	runs, _ := filepath.Glob(j.path(".vramprof", "pytest-*"))
	j.wantEqual("the number of runs that are kept", len(runs), 3)

	fromScript := append(j.inEnvironment("torch216", j.python), "-c", "import pytest; exit(pytest.main([]))")
	wantMatches(t, "the output of pytest.main", j.printedBy(4, fromScript...), "^ERROR: --vramprof .* put `vramprof run --` in front of your command\n\n$")
	wantMatches(t, "the output under vramprof run", j.start(fromScript...).wait().wantStatus(1).stdout, leak)

	must(t, os.Mkdir(j.path("locked"), 0o555))
	wantMatches(t, "the output with a folder that cannot be written", j.pytest(4, "--vramprof-output=locked"),
		`^ERROR: --vramprof cannot write to locked \(Permission denied\); choose another folder with --vramprof-output\n\n$`)
}
