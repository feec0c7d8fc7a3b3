// Package text makes strings safe to print.
package text

import (
	"regexp"
	"strings"
	"unicode"
)

// Printable replaces control characters, so that text from a traced program cannot control the terminal.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, s)
}

var plainWord = regexp.MustCompile(`^[\w./+@%,=-]+$`)

// ShellPath returns a path in a form that can be pasted into a shell.
func ShellPath(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if plainWord.MatchString(path) {
		return path
	}
	return Quoted(path)
}

// Quoted quotes one word of a command line for the shell.
func Quoted(word string) string {
	return "'" + strings.ReplaceAll(Printable(word), "'", `'\''`) + "'"
}
