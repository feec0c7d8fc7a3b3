// Prints, as JSON, the Layout that a Python's own headers give.
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>

#define MINOR PY_MINOR_VERSION
#if MINOR >= 14
#include <internal/pycore_interpframe_structs.h>
#elif MINOR >= 11
#include <internal/pycore_frame.h>
#endif

#define FIELD(name, type, member) printf("\"%s\": %zu,\n", #name, offsetof(type, member))

// What is the same in every version, and so in no table.
_Static_assert(offsetof(PyThreadState, prev) == 0 && offsetof(PyThreadState, next) == 8, "links");
_Static_assert(offsetof(PyObject, ob_type) == 8 && offsetof(PyVarObject, ob_size) == 16, "object");
_Static_assert(offsetof(PyTypeObject, tp_basicsize) == 32, "type size");
_Static_assert(offsetof(PyTypeObject, tp_flags) == 168, "type flags");
_Static_assert(offsetof(PyBytesObject, ob_sval) == 32, "bytes");
_Static_assert(offsetof(PyASCIIObject, length) == 16 && offsetof(PyASCIIObject, state) == 32,
               "str");

static void threads(void) {
    FIELD(Interpreters, _PyRuntimeState, interpreters.head);
    FIELD(Finalizing, _PyRuntimeState, _finalizing);
    FIELD(NextInterpreter, PyInterpreterState, next);
#if MINOR >= 11
    FIELD(Threads, PyInterpreterState, threads.head);
    FIELD(ThreadsMade, PyInterpreterState, threads.next_unique_id);
#else
    FIELD(Threads, PyInterpreterState, tstate_head);
    FIELD(ThreadsMade, PyInterpreterState, tstate_next_unique_id);
#endif
    FIELD(ThreadID, PyThreadState, thread_id);
#if MINOR >= 13
    FIELD(Frame, PyThreadState, current_frame);
#elif MINOR >= 11
    FIELD(CFrame, PyThreadState, cframe);
    FIELD(Frame, _PyCFrame, current_frame);
    FIELD(PreviousCFrame, _PyCFrame, previous);
#else
    FIELD(Frame, PyThreadState, frame);
#endif
#if MINOR == 10
    FIELD(CFrame, PyThreadState, cframe);
    FIELD(PreviousCFrame, CFrame, previous);
#endif
}

static void frames(void) {
#if MINOR >= 13
    FIELD(Code, _PyInterpreterFrame, f_executable);
    FIELD(Instruction, _PyInterpreterFrame, instr_ptr);
#elif MINOR >= 11
    FIELD(Code, _PyInterpreterFrame, f_code);
    FIELD(Instruction, _PyInterpreterFrame, prev_instr);
#else
    FIELD(Caller, PyFrameObject, f_back);
    FIELD(Code, PyFrameObject, f_code);
    FIELD(Instruction, PyFrameObject, f_lasti);
#endif
#if MINOR >= 11
    FIELD(Caller, _PyInterpreterFrame, previous);
#endif
#if MINOR >= 12
    FIELD(Entry, _PyInterpreterFrame, owner);
#elif MINOR == 11
    FIELD(Entry, _PyInterpreterFrame, is_entry);
#endif
}

static void code(void) {
    FIELD(Name, PyCodeObject, co_name);
    FIELD(File, PyCodeObject, co_filename);
    FIELD(FirstLine, PyCodeObject, co_firstlineno);
#if MINOR >= 10
    FIELD(LineTable, PyCodeObject, co_linetable);
#else
    FIELD(LineTable, PyCodeObject, co_lnotab);
#endif
#if MINOR >= 11
    FIELD(QualifiedName, PyCodeObject, co_qualname);
    FIELD(FirstTraceable, PyCodeObject, _co_firsttraceable);
    FIELD(CodeSize, PyCodeObject, co_code_adaptive);
#else
    printf("\"CodeSize\": %zu,\n", sizeof(PyCodeObject));
#endif
#if MINOR >= 12
    FIELD(CodeVersion, PyCodeObject, co_version);
#endif
    printf("\"ASCIIText\": %zu, \"WideText\": %zu,\n", sizeof(PyASCIIObject),
           sizeof(PyCompactUnicodeObject));
}

static void published(void) {
#if MINOR >= 13
#define PUBLISHED(name, member) FIELD(name, _Py_DebugOffsets, member)
    PUBLISHED(Interpreters, runtime_state.interpreters_head);
    PUBLISHED(NextInterpreter, interpreter_state.next);
    PUBLISHED(Threads, interpreter_state.threads_head);
    PUBLISHED(Frame, thread_state.current_frame);
    PUBLISHED(ThreadID, thread_state.thread_id);
    PUBLISHED(Caller, interpreter_frame.previous);
    PUBLISHED(Code, interpreter_frame.executable);
    PUBLISHED(Instruction, interpreter_frame.instr_ptr);
    PUBLISHED(Entry, interpreter_frame.owner);
    PUBLISHED(Name, code_object.name);
    PUBLISHED(File, code_object.filename);
    PUBLISHED(FirstLine, code_object.firstlineno);
    PUBLISHED(LineTable, code_object.linetable);
    PUBLISHED(CodeSize, code_object.co_code_adaptive);
#endif
}

int main(void) {
    puts("{\"Offsets\": {");
    threads();
    frames();
    code();
    puts("\"End\": 0}, \"Published\": {");
    published();
    puts("\"End\": 0}}");
}
