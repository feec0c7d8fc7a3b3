package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// word returns a keyword as the code spells it. Case and spaces around it do not matter.
func word(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

func choose[T any](flag, value, choices string, all map[string]T) (T, error) {
	chosen, ok := all[word(value)]
	if !ok {
		return chosen, fmt.Errorf("--%s is %q; it must be %s", flag, value, choices)
	}
	return chosen, nil
}

// fileFormats has the endings of file names that promise a format, also those that vramprof cannot write.
var fileFormats = map[string]string{
	".txt": "text", ".json": "json", ".html": "html", ".htm": "html",
	".gz": "pprof", ".pb": "pprof", ".pprof": "pprof", ".prof": "pprof",
	".csv": "other", ".pdf": "other", ".png": "other", ".svg": "other", ".xml": "other", ".yaml": "other", ".zip": "other",
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// formatOfName returns "" for a name that says nothing about its format.
func formatOfName(path string) string { return fileFormats[extension(path)] }
