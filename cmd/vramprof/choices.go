package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// keyword removes the differences that do not matter in a keyword: case, and spaces around it.
func keyword(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

func choose[T any](flag, value, choices string, all map[string]T) (T, error) {
	chosen, ok := all[keyword(value)]
	if !ok {
		return chosen, fmt.Errorf("--%s is %q; it must be %s", flag, value, choices)
	}
	return chosen, nil
}

// fileFormats maps file extensions to formats. Those that vramprof cannot write are "other".
var fileFormats = map[string]string{
	".txt": "text", ".json": "json", ".html": "html", ".htm": "html",
	".gz": "pprof", ".pb": "pprof", ".pprof": "pprof", ".prof": "pprof",
	".csv": "other", ".pdf": "other", ".png": "other", ".svg": "other", ".xml": "other", ".yaml": "other", ".zip": "other",
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// formatOfName returns "" if the file name does not suggest a format.
func formatOfName(path string) string { return fileFormats[extension(path)] }
