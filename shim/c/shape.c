// Finding the type and the sizes of the tensor that an allocation is for.
//
// A function that makes a tensor only leaves a note, because most tensors that it makes are not on
// a GPU. An allocation uses the note if that call is on its stack.
#include "shim.h"

static __thread struct {
    u64 caller; // as a frame of the stack has it
    u64 sizes[MAX_RANK];
    u64 tensor; // a c10::TensorImpl, or 0 if dtype is set
    u8 dtype, rank;
} note;

void note_tensor(u64 caller, const struct hook *hook, const u64 *operands) {
    note.caller = operands[1] <= MAX_RANK ? caller : 0;
    note.rank = note.caller ? operands[1] : 0;
    // The function is about to read these itself, so they need no check.
    for (int i = 0; i < note.rank; i++)
        note.sizes[i] = READ_ONCE(((const u64 *)operands[0])[i]);
    note.dtype = operands[2];
    note.tensor = hook->flags & HOOK_NOTES_OBJECT ? operands[2] : 0;
}

// In a TensorImpl the type follows the number of elements, whose offset depends on the version. A
// tensor that is being resized has its new number already.
static int read_dtype(struct memory *memory, u64 elements, u8 *dtype) {
    static const u8 offsets[] = {160, 152};
    for (u64 i = 0; i < sizeof offsets; i++) {
        u64 count, type;
        if (read_memory(memory, &count, note.tensor + offsets[i], 8) && count == elements &&
            read_memory(memory, &type, note.tensor + offsets[i] + 8, 8)) {
            *dtype = type;
            return (u16)type == *dtype;
        }
    }
    return 0;
}

static int is_running(const u64 *frames, u64 count) {
    for (u64 i = 0; i < count; i++) {
        if (frames[i] == note.caller)
            return 1;
    }
    return 0;
}

void find_shape(struct memory *memory, const u64 *frames, u64 count, struct labels *labels) {
    if (!note.caller || !is_running(frames, count))
        return;
    u64 elements = 1;
    for (u64 i = 0; i < note.rank; i++) {
        labels->sizes[i] = note.sizes[i];
        elements *= labels->sizes[i];
    }
    labels->dtype = note.dtype;
    if (note.tensor && !read_dtype(memory, elements, &labels->dtype))
        return;
    labels->rank = note.rank;
    labels->has_shape = 1;
}
