// Prints, as JSON, the layout that a Python's own headers give.
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#include <structmember.h>

#define MINOR PY_MINOR_VERSION
#if MINOR >= 14
#include <internal/pycore_interpframe_structs.h>
#endif
#if MINOR >= 11
#include <internal/pycore_frame.h>
#endif

#define VALUE(name, value) printf("\"%s\": %zu,\n", #name, (size_t)(value))
#define FIELD(name, type, member) VALUE(name, offsetof(type, member))
#define FIXED(type, member, offset) _Static_assert(offsetof(type, member) == offset, #member)

// What is the same in every version, and so in no table.
FIXED(PyTypeObject, tp_name, 24);
FIXED(PyTypeObject, tp_itemsize, 40);
FIXED(PyTypeObject, tp_weaklistoffset, 208);
FIXED(PyTypeObject, tp_iter, 216);
FIXED(PyTypeObject, tp_members, 240);
FIXED(PyTypeObject, tp_base, 256);
FIXED(PyTypeObject, tp_dict, 264);
FIXED(PyTypeObject, tp_descr_get, 272);
FIXED(PyTypeObject, tp_descr_set, 280);
FIXED(PyTypeObject, tp_dictoffset, 288);
FIXED(PyTypeObject, tp_bases, 336);
FIXED(PyTypeObject, tp_mro, 344);
FIXED(PyMemberDef, type, 8);
FIXED(PyMemberDef, offset, 16);
FIXED(PyListObject, ob_item, 24);
FIXED(PyDictObject, ma_used, 16);
FIXED(PyDictObject, ma_keys, 32);
FIXED(PyDictObject, ma_values, 40);
FIXED(PySetObject, mask, 32);
FIXED(PySetObject, table, 40);
FIXED(PyCellObject, ob_ref, 16);
FIXED(PyCFunctionObject, m_self, 24);
FIXED(PyWeakReference, wr_callback, 24);
FIXED(PyTracebackObject, tb_next, 16);
FIXED(PyTracebackObject, tb_frame, 24);
FIXED(PyBaseExceptionObject, args, 24);
_Static_assert(sizeof(PyMemberDef) == 40 && T_OBJECT == 6 && T_OBJECT_EX == 16, "members");
_Static_assert(sizeof(PyGC_Head) == 16 && sizeof(struct gc_generation) == 24, "collector");
_Static_assert(offsetof(PyBaseExceptionObject, cause) ==
                   offsetof(PyBaseExceptionObject, traceback) + 16,
               "exception");

static void threads(void) {
    FIELD(SysDict, PyInterpreterState, sysdict);
    FIELD(Collector, PyInterpreterState, gc);
    FIELD(Generations, struct _gc_runtime_state, generations);
    FIELD(Frozen, struct _gc_runtime_state, permanent_generation);
    FIELD(ThreadDict, PyThreadState, dict);
    FIELD(ThreadContext, PyThreadState, context);
    FIELD(Handled, PyThreadState, exc_info);
    FIELD(HandledValue, _PyErr_StackItem, exc_value);
    FIELD(HandledPrevious, _PyErr_StackItem, previous_item);
#if MINOR >= 12
    FIELD(Raised, PyThreadState, current_exception);
#else
    FIELD(Raised, PyThreadState, curexc_value);
#endif
#if MINOR >= 13
    FIELD(PublishedSysDict, _Py_DebugOffsets, interpreter_state.sysdict);
    FIELD(PublishedCollector, _Py_DebugOffsets, interpreter_state.gc);
    FIELD(PublishedVariables, _Py_DebugOffsets, interpreter_frame.localsplus);
    FIELD(PublishedNames, _Py_DebugOffsets, code_object.localsplusnames);
#endif
}

static void frames(void) {
#if MINOR >= 11
    FIELD(FrameBack, PyFrameObject, f_back);
    FIELD(FrameData, PyFrameObject, f_frame);
    FIELD(FrameObject, _PyInterpreterFrame, frame_obj);
    FIELD(Globals, _PyInterpreterFrame, f_globals);
    FIELD(Locals, _PyInterpreterFrame, f_locals);
    FIELD(Variables, _PyInterpreterFrame, localsplus);
    FIELD(GeneratorFrame, PyGenObject, gi_iframe);
    FIELD(GeneratorState, PyGenObject, gi_frame_state);
    VALUE(FrameCleared, FRAME_CLEARED);
#else
    FIELD(FrameBack, PyFrameObject, f_back);
    FIELD(Globals, PyFrameObject, f_globals);
    FIELD(Locals, PyFrameObject, f_locals);
    FIELD(Variables, PyFrameObject, f_localsplus);
    FIELD(GeneratorFrame, PyGenObject, gi_frame);
#endif
    FIELD(GeneratorHandled, PyGenObject, gi_exc_state);
#if MINOR >= 12
    FIELD(FrameFunction, _PyInterpreterFrame, f_funcobj);
#elif MINOR == 11
    FIELD(FrameFunction, _PyInterpreterFrame, f_func);
#endif
#if MINOR >= 14
    FIELD(StackTop, _PyInterpreterFrame, stackpointer);
#elif MINOR >= 11
    FIELD(StackTop, _PyInterpreterFrame, stacktop);
#elif MINOR == 10
    FIELD(StackTop, PyFrameObject, f_stackdepth);
#else
    FIELD(StackTop, PyFrameObject, f_stacktop);
#endif
}

static void code(void) {
    FIELD(StackSize, PyCodeObject, co_stacksize);
#if MINOR >= 11
    FIELD(Names, PyCodeObject, co_localsplusnames);
#else
    FIELD(Names, PyCodeObject, co_varnames);
    FIELD(CellNames, PyCodeObject, co_cellvars);
    FIELD(FreeNames, PyCodeObject, co_freevars);
#endif
    FIELD(FunctionCode, PyFunctionObject, func_code);
    FIELD(FunctionGlobals, PyFunctionObject, func_globals);
    FIELD(Defaults, PyFunctionObject, func_defaults);
    FIELD(KeywordDefaults, PyFunctionObject, func_kwdefaults);
    FIELD(Closure, PyFunctionObject, func_closure);
}

int main(void) {
    puts("{");
    threads();
    frames();
    code();
    FIELD(TupleItems, PyTupleObject, ob_item);
    FIELD(SharedKeys, PyHeapTypeObject, ht_cached_keys);
    FIELD(Traceback, PyBaseExceptionObject, traceback);
    VALUE(FunctionSize, sizeof(PyFunctionObject));
    VALUE(TypeSize, sizeof(PyHeapTypeObject));
    puts("\"End\": 0}");
}
