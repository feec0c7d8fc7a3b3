package heap

import "github.com/vramprof/vramprof/internal/target/pyobject"

// The path with the least cost is reported. These costs make that the one that a user would write.
var costs = [vias]uint16{
	pyobject.Element: Normal, pyobject.Flat: Normal, pyobject.Value: Normal, pyobject.Attribute: Normal,
	pyobject.Field: Normal, pyobject.Local: Normal,
	pyobject.Contents: 1, pyobject.Link: 1,
	pyobject.Caller: 2 * Normal, pyobject.Key: 3 * Normal, pyobject.Handled: 3 * Normal, pyobject.Locals: 3 * Normal,
	pyobject.Guess: 4 * Normal, pyobject.Class: 5 * Normal,
	pyobject.Temporary: Dear, pyobject.Globals: Dear, pyobject.Internal: Dear,
	viaModule: 4 * Normal,
}

const (
	// A global of __main__ costs Normal, and the variables of frames cost this much more.
	userFrameCost, libraryFrameCost = Normal / 2, 6 * Normal
	// runnerCost is added for globals that are no longer those of __main__, such as those that started IPython.
	runnerCost = 4 * Normal
	// privateGlobalCost is added for a name such as _3, with which IPython repeats Out[3].
	privateGlobalCost = 4 * Normal
	// sysCost is below that of other modules, because users know sys.last_traceback, and not a shell's copy of it.
	sysCost = Normal + Normal/2
	// importCost is added for an edge to a module, so that a module goes by its own name.
	importCost = Dear
	// layerCost replaces the cost of a step from a layer to what it owns. detourCost is added to every
	// other way to that, such as the loop variable p or a key of an optimizer's state.
	layerCost, detourCost = 1, 2 * Dear
	// maxCost bounds the cost of one edge, with all that is added to it.
	maxCost = 1<<11 - 1
)
