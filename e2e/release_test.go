package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	// The man pages need this, so go test must fetch it: the builds here have no network.
	_ "github.com/spf13/cobra/doc"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// offline runs a step of a release as ourselves, and returns its standard output.
func offline(t *testing.T, dir string, words ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(testenv.Tool(t, words[0]), words[1:]...)
	// The variables of a make that runs the tests are not for this one.
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "GOPROXY=off", "MAKEFLAGS=", "DESTDIR=")
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// cloneHead clones what is committed, without tags, into a job's folder.
func cloneHead(j *job) (dir, commit string) {
	j.t.Helper()
	checkout, err := filepath.Abs(repository)
	must(j.t, err)
	if _, err := os.Stat(filepath.Join(checkout, ".git")); err != nil {
		testenv.Lacks(j.t, "a git checkout")
	}
	offline(j.t, j.dir, "git", "clone", "--quiet", "--depth=1", "--no-tags", "file://"+checkout, "clone")
	return j.path("clone"), offline(j.t, j.path("clone"), "git", "rev-parse", "--short", "HEAD")
}

// filesUnder returns the mode of each file in a tree.
func filesUnder(t *testing.T, root string) map[string]fs.FileMode {
	t.Helper()
	modes := map[string]fs.FileMode{}
	must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			modes[path] = info.Mode()
		}
		return err
	}))
	return modes
}

func TestRelease(t *testing.T) {
	needSimulator(t)
	t.Parallel()
	j := newJob(t, shimSource)
	clone, commit := cloneHead(j)
	name := "vramprof-" + commit + "-linux-amd64"
	unpacked, installed := j.path(name), j.path("staged", "my prefix")
	where := []string{"DESTDIR=" + j.path("staged"), "PREFIX=/my prefix"}

	// A wheel would need PyPI. The tests with frameworks make a tarball from one.
	offline(t, clone, append([]string{"make", "dist", "WHEEL=", "install"}, where...)...)
	offline(t, j.dir, "tar", "-xzf", filepath.Join(clone, "build", "dist", name+".tar.gz"))
	j.wantEqual("what the build changed in the clone", offline(t, clone, "git", "status", "--porcelain"), "")
	uninstall := j.copy(filepath.Join(clone, "dist.mk"), "dist.mk")
	must(t, os.RemoveAll(clone))

	files := filesUnder(t, installed)
	if diff := cmp.Diff(filesUnder(t, unpacked), files); diff != "" {
		t.Errorf("the files differ (-tarball +installed):\n%s", diff)
	}
	for _, file := range []string{"LICENSE", "README.md", "docs/commands.md", "licences/go/LICENSE", "licences/github.com/cilium/ebpf/LICENSE"} {
		j.wantEqual("the mode of "+file, files["share/doc/vramprof/"+file], fs.FileMode(0o644))
	}

	for way, prefix := range map[string]string{"tarball": unpacked, "installed": installed} {
		binary := filepath.Join(prefix, "bin", "vramprof")
		wantMatches(t, "the version", offline(t, j.dir, binary, "version"), "^vramprof "+commit+" go.* linux/amd64$")
		for _, s := range sources {
			t.Run(way+"/"+s.name, func(t *testing.T) {
				j := newJob(t, s)
				words := j.commandLine(program("leak"))
				words[0] = binary
				r := j.spawn(j.command(words...)).wait().wantStatus(0).wantExact()
				j.wantEqual("the leak", r.heap.only(t, "build_attention_mask").counts().InUseBytes, 400*mib)
			})
		}
	}

	t.Run("man", func(t *testing.T) {
		pages := filepath.Join(installed, "share", "man", "man1")
		wantMatches(t, "the first page", offline(t, pages, "man", "-l", "vramprof.1"), "call +stacks", `vramprof-attach\(1\)`)
		wantMatches(t, "run's page", offline(t, pages, "man", "-l", "vramprof-run.1"), "--lossless", "<pid>")
	})
	for shell, c := range map[string]struct{ script, want string }{
		"bash": {`source bash-completion/completions/vramprof && complete -p vramprof`, "-F __start_vramprof vramprof"},
		"zsh":  {`fpath=($PWD/zsh/site-functions $fpath); autoload compinit; compinit -u -D; autoload +X $_comps[vramprof] && echo $_comps[vramprof]`, "^_vramprof$"},
		"fish": {`set -p PATH $PWD/../bin; source fish/vendor_completions.d/vramprof.fish; complete -C 'vramprof run --los'`, "^--lossless"},
	} {
		t.Run(shell, func(t *testing.T) {
			output := offline(t, filepath.Join(installed, "share"), "env", "HOME="+j.dir, testenv.Tool(t, shell), "-c", c.script)
			wantMatches(t, "the completion", output, c.want)
		})
	}

	offline(t, j.dir, append([]string{"make", "-f", uninstall, "uninstall"}, where...)...)
	if left := filesUnder(t, installed); len(left) > 0 {
		t.Errorf("make uninstall left %v", keys(left))
	}
}

func TestVersionOfEachTree(t *testing.T) {
	needSimulator(t)
	t.Parallel()
	j := newJob(t, shimSource)
	clone, commit := cloneHead(j)
	version := func(tree string) string { return offline(t, j.dir, filepath.Join(tree, "scripts", "version.sh")) }
	// An archive goes inside the clone, whose name it must not take.
	archive := func(name string) string {
		offline(t, clone, "sh", "-c", `git archive --prefix="build/$0/" HEAD | tar -x`, name)
		return filepath.Join(clone, "build", name)
	}
	untagged := archive("untagged")
	offline(t, clone, "git", "tag", "v9.8.7")
	j.wantEqual("a tagged clone", version(clone), "v9.8.7")
	j.wantEqual("a tag's archive", version(archive("tagged")), "v9.8.7")
	j.wantEqual("a commit's archive", version(untagged), commit)

	must(t, os.RemoveAll(filepath.Join(clone, ".git")))
	bare := version(clone)
	wantMatches(t, "a tree without git", bare, "^source-[0-9a-f]{12}$")
	j.write("clone/cmd/vramprof/new.go", "package main\n")
	if version(clone) == bare {
		t.Errorf("a changed tree is still %s", bare)
	}
}
