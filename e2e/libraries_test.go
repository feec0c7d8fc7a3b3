package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestLateLibraries(t *testing.T) {
	const odd = "a dir with spaces/plug in (deleted).bin"
	t.Parallel()
	for name, prepare := range map[string]func(*job){"with_driver": func(*job) {}, "runtime_alone": (*job).hideDriver} {
		t.Run(name, func(t *testing.T) {
			eachCase(t, []string{"loads", "deletes", "deletes_and_forks"}, func(t *testing.T, j *job, scenario string) {
				prepare(j)
				plugin := j.copy(program("libplugin-static.so"), odd)
				must(t, os.Chmod(filepath.Dir(plugin), 0o777))
				r := j.run(program("loader"), scenario, plugin).wantExact()
				s := r.heap.only(t, "static_worker")
				wantLine(t, s, 0, "programs/plugin.c", "// ALLOCATES")
				wantCalls(t, s, "static_worker", "plugin_run", "run_plugin", scenario)
			})
		})
	}
}

func TestLibrariesThatTakeEachOthersPlace(t *testing.T) {
	bindings := map[string]func(*job){"with_driver": func(*job) {}, "runtime_alone": (*job).hideDriver}
	eachCase(t, keys(bindings), func(t *testing.T, j *job, name string) {
		bindings[name](j)
		first, other := program("libplugin-static.so"), program("libplugin-other.so")
		r := j.run(program("loader"), "reloads", first, first, other, first, other).wantExact()
		for leaf, want := range map[string]int64{"static_worker": (1 + 2 + 4) << 20, "other_worker": (3 + 5) << 20} {
			if got := total(r.heap.at(leaf)).AllocBytes; got != want {
				t.Errorf("%s allocated %d bytes, want %d", leaf, got, want)
			}
		}
	})
}

func TestLibraryReplacedOnDisk(t *testing.T) {
	eachCase(t, []string{"renames_over", "writes_over"}, func(t *testing.T, j *job, scenario string) {
		j.varies = true
		j.hideDriver()
		first := j.copy(program("libplugin-static.so"), "plugin.so")
		must(t, os.Chmod(first, 0o777))
		r := j.run(program("loader"), scenario, first, j.copy(program("libplugin-shifted.so"), "next.so")).wantExact()
		wantCalls(t, r.ofSize(2*mib), "shifted_worker", "plugin_run", "run_plugin")
		// Code that is gone before it is named keeps its address, and never gets its successor's names.
		allowed := map[string]string{"renames_over": "^static_worker$", "writes_over": `^static_worker$|^plugin\.so\+0x`}
		wantMatches(t, "the earlier leaf", r.ofSize(mib).functions()[0], allowed[scenario])
	})
}

// The last library brings its own runtime.
func TestMoreLibrariesThanDescriptors(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.limited("-n 1024")
		j.hideDriver()
		command := []string{program("loader"), "loads_many"}
		for i := range 1200 {
			command = append(command, j.copy(program("libplugin-shared.so"), fmt.Sprint("many/", i, ".so")))
		}
		must(t, os.Chmod(j.path("many"), 0o777))
		p := j.start(append(command, j.copy(program("libplugin-other.so"), "many/last.so"))...)
		p.awaitOutput("loaded")
		open := slices.DeleteFunc(descriptorsOf(p.pid), func(target string) bool { return !strings.Contains(target, "/many/") })
		if len(open) > 1024/4+1 {
			t.Errorf("%d of the libraries are open", len(open))
		}
		r := p.wait().wantStatus(0).wantExact()
		wantLine(t, r.heap.only(t, "shared_worker"), 0, "programs/plugin.c", "// ALLOCATES")
		wantCalls(t, r.heap.only(t, "other_worker"), "other_worker", "plugin_run", "run_plugin", "loads_many")
	})
}

func TestDriverClosedAndOpenedAgain(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		j.run(program("loader"), "reloads_driver", j.copy(library("libcuda.so.1"), "my driver/renamed.so")).wantExact()
	})
}
