package pyobject

// layout holds the positions of the fields that differ between versions. Those that a version lacks are 0.
type layout struct {
	// In an interpreter: the dictionary of sys, and the garbage collector. The lists of objects are in the collector.
	SysDict, Collector, Generations, Frozen uint64
	// In a thread state. Handled leads to a list of the exceptions that are being handled.
	ThreadDict, ThreadContext, Raised, Handled, HandledValue, HandledPrevious uint64
	// In a frame object. From 3.11 it only points to the frame, which is not an object.
	FrameBack, FrameData uint64
	// In a frame. The stack of temporary values follows the variables.
	FrameObject, FrameFunction, Globals, Locals, Variables, StackTop uint64
	// In a generator or coroutine. From 3.11 it contains its frame, which is empty in the state FrameCleared.
	GeneratorFrame, GeneratorState, GeneratorHandled, FrameCleared uint64
	// In a code object. Before 3.11 the names of the variables are in three tuples.
	StackSize, Names, CellNames, FreeNames uint64
	// In a function.
	FunctionCode, FunctionGlobals, Defaults, KeywordDefaults, Closure, FunctionSize uint64
	// In a tuple, an exception and a class.
	TupleItems, Traceback, SharedKeys, TypeSize uint64
	// In _PyRuntime: where the interpreter states some of these offsets for debuggers.
	PublishedSysDict, PublishedCollector, PublishedVariables, PublishedNames uint64
}

// Offsets and flags that are the same in every version.
const (
	wordSize   = 8
	objectType = 8
	objectSize = 16 // also the number of items in a dict
	headerSize = 16

	typeName, typeBasicSize, typeItemSize, typeFlags   = 24, 32, 40, 168
	typeWeakList, typeIter, typeMembers, typeBase      = 208, 216, 240, 256
	typeDict, typeGetter, typeSetter, typeDictOffset   = 264, 272, 280, 288
	typeBases, typeOrder                               = 336, 344
	memberSize, memberType, memberOffset               = 40, 8, 16
	memberIsObject, memberIsRequiredObject             = 6, 16
	listItems, dictKeys, dictValues, setMask, setTable = 24, 32, 40, 32, 40
	intDigits, stringState                             = 24, 32

	hasInlineValues = 1 << 2 // from 3.13
	hasManagedDict  = 1 << 4 // from 3.11
	isHeapType      = 1 << 9
	isReady         = 1 << 12
	isCollected     = 1 << 14
	isInt           = 1 << 24
	isList          = 1 << 25
	isTuple         = 1 << 26
	isBytes         = 1 << 27
	isString        = 1 << 28
	isDict          = 1 << 29
	isException     = 1 << 30
	isType          = 1 << 31
)
