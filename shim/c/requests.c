// Sending a request to vramprof, and waiting for the answer.
#include "shim.h"

static int claim_slot(void) {
    struct wait wait = {0};
    while (!vramprof_is_gone()) {
        for (int i = 0; i < REQUEST_SLOTS; i++) {
            if (COMPARE_AND_SWAP(header->slots[i].state, SLOT_FREE, SLOT_CLAIMED))
                return i;
        }
        wait_for_vramprof(&wait, &header->owner, LOAD(header->owner));
    }
    return -1;
}

int lock_byte(int channel, int command, i16 type, u64 offset) {
    struct {
        i16 type, whence;
        u64 start, length;
        i32 pid;
    } lock = {.type = type, .start = offset, .length = 1};
    return SYSTEM(fcntl, channel, command, &lock) == 0;
}

// The kernel tells vramprof who holds a lock, in vramprof's own PID namespace. Closing the
// descriptor drops it.
static int show_identity(int channel, u64 order) {
    return lock_byte(channel, F_SETLK, F_WRLCK, order);
}

static int await_answer(struct request_slot *slot, u8 *data, u64 order) {
    struct wait wait = {0};
    for (;;) {
        u32 state = LOAD(slot->state);
        // If vramprof wrongly finds this process dead, it gives the slot to another.
        if (state < SLOT_REQUESTED || LOAD(slot->order) != order)
            return 0;
        if (state == SLOT_ANSWERED)
            return 1;
        if (vramprof_is_gone())
            return 0;
        if (state != SLOT_COMMAND) {
            wait_for_vramprof(&wait, &slot->state, state);
            continue;
        }
        slot->arguments[0] = run_command(slot->kind, slot->arguments, data);
        STORE(slot->state, SLOT_COMMAND_DONE);
        SYSTEM(futex, &slot->state, FUTEX_WAKE, 1);
    }
}

int ask(struct request *request) {
    // If a signal handler jumped out of here, vramprof would wait for the thread forever.
    u64 mask = block_signals();
    // A slot is lost if its thread is killed between claiming it and sending the request, so all
    // system calls come first.
    u32 own_pid = SYSTEM(getpid, 0);
    u64 order = ADD(header->order, 1);
    int has_lock = !request->ring && show_identity(request->channel, order);
    int index = claim_slot(), answered = 0;
    if (index >= 0) {
        struct request_slot *slot = &header->slots[index];
        slot->kind = request->kind;
        slot->ring = request->ring;
        slot->own_pid = own_pid;
        slot->order = order;
        slot->has_lock = has_lock;
        memcpy(slot->arguments, request->arguments, sizeof slot->arguments);
        STORE(slot->state, SLOT_REQUESTED);
        increment_and_wake(&header->request_futex);
        answered = await_answer(slot, header->data[index], order);
        memcpy(request->arguments, slot->arguments, sizeof slot->arguments);
        if (answered)
            STORE(slot->state, SLOT_FREE);
    }
    restore_signals(mask);
    return answered;
}
