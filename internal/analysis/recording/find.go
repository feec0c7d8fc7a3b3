package recording

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// searchDepth is enough for folders by job, host and rank.
const searchDepth = 3

// Find returns what to Open for a path: the runs' folders below it, if it is a
// folder with no recording of its own, and otherwise the path itself.
func Find(path string) ([]string, error) {
	if !isFolder(path) || holdsRecording(path) {
		return []string{path}, nil
	}
	found, err := below(path, searchDepth)
	if len(found) == 0 {
		return []string{path}, nil // Open says what is wrong with it
	}
	return found, err
}

// Hidden returns the runs' folders directly in one that has a recording of its own,
// which Find therefore leaves out.
func Hidden(path string) []string {
	if !holdsRecording(path) {
		return nil
	}
	found, _ := below(path, 1)
	return found
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func holdsRecording(folder string) bool {
	_, err := os.Lstat(filepath.Join(folder, FileName))
	return err == nil
}

// below gives an error for a folder that cannot be read, since a rank may be in it.
func below(folder string, depth int) (found []string, err error) {
	entries, err := os.ReadDir(folder)
	// rank2 comes before rank10.
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(len(a.Name()), len(b.Name())) })
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") || entry.Name() == "lost+found" || !isFolder(path):
		case holdsRecording(path):
			found = append(found, path)
		case depth > 1:
			more, moreErr := below(path, depth-1)
			found, err = append(found, more...), errors.Join(err, moreErr)
		}
	}
	return found, err
}
