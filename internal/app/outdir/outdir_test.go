package outdir

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func claim(t *testing.T, path string, force bool) *Dir {
	t.Helper()
	d, err := Claim(path, force, nil)
	must(t, err)
	return d
}

// draft makes write call PutDraft.
const draft = ""

func write(d *Dir, name, data string) error {
	if name == draft {
		d.PutDraft([]byte(data))
	} else {
		d.Put(name, []byte(data))
	}
	return d.Flush(false, func() {})
}

func finish(d *Dir) error { return d.Flush(true, func() {}) }

func wantRefusal(t *testing.T, path string, force bool, words string) {
	t.Helper()
	if _, err := Claim(path, force, nil); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a refusal with %q", err, words)
	}
}

func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	got := map[string]string{}
	for _, entry := range entries {
		data, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		got[entry.Name()] = string(data)
	}
	if !maps.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func TestEarlierRecording(t *testing.T) {
	dir, old := t.TempDir(), map[string]string{"heap.pb.gz": "old", "pinned.pb.gz": "old", "notes": "mine"}
	for name, text := range old {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	wantRefusal(t, dir, false, "--force")
	d := claim(t, dir, true)
	defer d.Close()
	wantFiles(t, dir, old)
	must(t, write(d, "heap.pb.gz", "1"))
	wantFiles(t, dir, map[string]string{"heap.pb.gz": "1", "notes": "mine"})
	must(t, write(d, "pinned.pb.gz", "2"))
	must(t, write(d, "heap.pb.gz", "3"))
	wantFiles(t, dir, map[string]string{"heap.pb.gz": "3", "pinned.pb.gz": "2", "notes": "mine"})
}

func TestDrafts(t *testing.T) {
	dir := t.TempDir()
	d := claim(t, dir, false)
	for _, step := range [][3]string{{draft, "first", "first"}, {Recording, "a", "a"}, {draft, "long", "along"}, {draft, "x", "ax"}, {Recording, "b", "ab"}} {
		must(t, write(d, step[0], step[1]))
		wantFiles(t, dir, map[string]string{Recording: step[2]})
	}
	d.Close()

	d = claim(t, dir, true)
	defer d.Close()
	must(t, write(d, draft, "new"))
	wantFiles(t, dir, map[string]string{Recording: "ab"})
	d.Begin()
	must(t, finish(d))
	wantFiles(t, dir, map[string]string{Recording: "new"})
}

func TestOneRunAtATime(t *testing.T) {
	dir := t.TempDir()
	first := claim(t, dir, false)
	wantRefusal(t, dir, true, "another vramprof")
	first.Close()
	claim(t, dir, false).Close()
}

func TestLinksAreNotFollowed(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "victim"), []byte("intact"), 0o666))
	d := claim(t, dir, false)
	defer d.Close()
	for _, name := range []string{"heap.pb.gz", Recording, "." + "heap.pb.gz" + ".tmp"} {
		must(t, os.Symlink("victim", filepath.Join(dir, name)))
	}
	must(t, write(d, "heap.pb.gz", "new"))
	must(t, write(d, Recording, "piece"))
	wantFiles(t, dir, map[string]string{"heap.pb.gz": "new", Recording: "piece", "victim": "intact"})
}

func TestWhatCannotBeWrittenIsRefusedAtOnce(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "heap.pb.gz"), 0o777))
	wantRefusal(t, dir, true, "is a folder")
	must(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o666))
	wantRefusal(t, filepath.Join(dir, "file", "out"), true, "not a directory")
}

func TestUnusedFoldersGo(t *testing.T) {
	dir := t.TempDir()
	claim(t, filepath.Join(dir, "a", "b"), false).Close()
	wantFiles(t, dir, nil)
}
