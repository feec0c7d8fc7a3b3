package outdir

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/vramprof/vramprof/internal/base/environ"
)

// placeholder matches the placeholders of Nsight Systems, and %r. Any other % is an ordinary character.
var placeholder = regexp.MustCompile(`%[%hpr]|%q\{[^{}]*\}`)

// Placeholders explains them in help texts and error messages.
const Placeholders = "%r is the rank, %h the host, %p the PID and %q{NAME} an environment variable"

// Expand fills in the placeholders of a folder's name. pid and env belong to the profiled process. That process
// must not be able to choose the path, so only its rank is taken from env.
func Expand(pattern string, pid int, env []string) (string, error) {
	var first error
	name := placeholder.ReplaceAllStringFunc(pattern, func(match string) string {
		value, err := valueOf(match, pid, env)
		first = cmp.Or(first, err)
		return value
	})
	if first != nil {
		return "", fmt.Errorf("-o %s: %w. Write %%%% for a %% that is part of the name", pattern, first)
	}
	return name, nil
}

func valueOf(placeholder string, pid int, env []string) (string, error) {
	switch placeholder {
	case "%%":
		return "%", nil
	case "%h":
		return os.Hostname()
	case "%p":
		return strconv.Itoa(pid), nil
	case "%r":
		rank := environ.Rank(env)
		if rank == "" {
			return "", errors.New("%r needs a launcher that sets one of " + strings.Join(environ.RankVariables, ", ") + "; %h and %p always work")
		} else if _, err := strconv.ParseUint(rank, 10, 64); err != nil {
			return "", fmt.Errorf("the rank is %.40q, which is not a number", rank)
		}
		return rank, nil
	default:
		name := placeholder[len("%q{") : len(placeholder)-1]
		if value := os.Getenv(name); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the environment variable %q is empty or not set", name)
	}
}

// ownFolderAdvice gives an example that works in this environment.
func ownFolderAdvice() string {
	example := "%h-%p"
	if environ.Rank(os.Environ()) != "" {
		example = "rank%r"
	}
	return "give each its own folder with -o, as in -o job/" + example + ": " + Placeholders
}
