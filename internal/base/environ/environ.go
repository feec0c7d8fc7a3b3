// Package environ works on another process's list of NAME=value strings.
package environ

import (
	"slices"
	"strings"
)

func position(env []string, name string) int {
	return slices.IndexFunc(env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
}

// Lookup returns a variable's value, and whether it is set.
func Lookup(env []string, name string) (value string, set bool) {
	if i := position(env, name); i >= 0 {
		return env[i][len(name)+1:], true
	}
	return "", false
}

// Get returns a variable's value, or "".
func Get(env []string, name string) string {
	value, _ := Lookup(env, name)
	return value
}

// Set returns a copy of env in which a variable has a value.
func Set(env []string, name, value string) []string {
	env = slices.Clone(env)
	if i := position(env, name); i >= 0 {
		env[i] = name + "=" + value
		return env
	}
	return append(env, name+"="+value)
}
