// Package token reads the bearer token that a server requires from its clients.
package token

import (
	"fmt"
	"io"
	"os"
	"strings"
)

const maxBytes = 4096

// Read reads the one word of a token file.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	words := strings.Fields(strings.TrimPrefix(string(text), "\uFEFF"))
	if len(words) != 1 || len(text) > maxBytes {
		return "", fmt.Errorf("--token-file: %s must hold one word, such as the output of `openssl rand -hex 32`", path)
	}
	return words[0], nil
}
