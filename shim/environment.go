package shim

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/base/environ"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const (
	auditVariable    = "LD_AUDIT"
	addressVariable  = "VRAMPROF_SHIM"
	tunablesVariable = "GLIBC_TUNABLES"
	// staticTLS is enough for jemalloc and the like. See c/static_tls.c.
	staticTLS = "glibc.rtld.optional_static_tls=5120"
)

// address tells a shim how to find the channel.
func (c *channel) address() string { return c.token + ownDescriptor(c.file.Fd()) }

func (t *tracer) Environment(user []string) []string {
	// Two shims in one process would patch over each other.
	_, outerChannel, isNested := strings.Cut(environ.Get(user, addressVariable), "/")
	auditors := slices.DeleteFunc(strings.Split(environ.Get(user, auditVariable), ":"), func(path string) bool {
		// A shim that is loaded from memory is a descriptor of the same vramprof as the outer channel.
		isOuterShim := isNested && filepath.Dir(path) == filepath.Dir("/"+outerChannel)
		return path == "" || isOuterShim || strings.Contains(path, stacks.ShimPrefix)
	})
	env := environ.Set(user, auditVariable, strings.Join(append(auditors, t.library.path), ":"))
	env = environ.Set(env, addressVariable, t.address())
	// The last setting wins, so the user's own setting is kept.
	return environ.Set(env, tunablesVariable, strings.TrimSuffix(staticTLS+":"+environ.Get(env, tunablesVariable), ":"))
}
