package findings

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/holders"
)

// The parts of a path that say something about why memory is kept.
const (
	graphPart     = ".grad_fn"
	savedPart     = "{saved for backward}"
	tracebackPart = ".__traceback__"
	handledPart   = "{exception being handled}"
	// lastTraceback has the variables of the calls that an uncaught exception has ended.
	lastTraceback = "sys.last_traceback"
	lruCachePart  = "{lru_cache of "
)

var (
	// runningRoot matches the start of a path in a running function, and has the function's name.
	runningRoot = regexp.MustCompile(`^\{(?:local \S+ in|temporary value in|locals of) (.*)\}$`)
	localPath   = regexp.MustCompile(`^\{local (\S+) in ([^}]*)\}(.*)`)
	// insides matches the end of a path that leads into a container, a graph or an exception.
	insides = regexp.MustCompile(`(\[\*\]|\{|\.grad_fn|\.__traceback__).*`)
)

// plainName writes a path from a local variable as the user's code does, with the function after it.
func plainName(path string) string {
	if local := localPath.FindStringSubmatch(strings.TrimPrefix(path, lastTraceback)); local != nil {
		return local[1] + local[3] + " in " + local[2] + "()"
	}
	return path
}

func pathOf(e *query.Entry) holders.Path {
	if e.Holding == nil {
		return holders.Unread
	}
	return cmp.Or(e.Holding.Path, holders.Unread)
}

func hasVariable(p holders.Path) bool { return !strings.HasPrefix(string(p), "[") }

func pathHas(e *query.Entry, part string) bool { return strings.Contains(string(pathOf(e)), part) }

func isSaved(e *query.Entry) bool { return pathHas(e, savedPart) }

func isGarbage(e *query.Entry) bool { return pathOf(e).Root() == holders.Garbage }
