// Asking vramprof a question, and waiting for the answer.
#include "shim.h"

static int claim_mailbox(void) {
    struct wait wait = {0};
    while (!vramprof_is_gone()) {
        for (int i = 0; i < MAILBOXES; i++) {
            if (EXCHANGE_IF(header->mailboxes[i].turn, TURN_FREE, TURN_CLAIMED))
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

static int await_answer(struct mailbox *box, u8 *data, u64 order) {
    struct wait wait = {0};
    for (;;) {
        u32 turn = LOAD(box->turn);
        // Were vramprof to take us for dead, it would give the mailbox away.
        if (turn < TURN_ASKED || LOAD(box->order) != order)
            return 0;
        if (turn == TURN_ANSWERED)
            return 1;
        if (vramprof_is_gone())
            return 0;
        if (turn != TURN_COMMANDED) {
            wait_for_vramprof(&wait, &box->turn, turn);
            continue;
        }
        box->arguments[0] = obey(box->topic, box->arguments, data);
        STORE(box->turn, TURN_OBEYED);
        SYSTEM(futex, &box->turn, FUTEX_WAKE, 1);
    }
}

int ask(struct inquiry *inquiry) {
    // vramprof would wait in vain for a thread that a handler had jumped out of here.
    u64 mask = block_signals();
    // A mailbox is lost if its thread is killed between claiming and asking, so all system calls
    // come before.
    u32 own_pid = SYSTEM(getpid, 0);
    u64 order = ADD(header->order, 1);
    int has_lock = !inquiry->ring && show_identity(inquiry->channel, order);
    int index = claim_mailbox(), answered = 0;
    if (index >= 0) {
        struct mailbox *box = &header->mailboxes[index];
        box->topic = inquiry->question;
        box->ring = inquiry->ring;
        box->own_pid = own_pid;
        box->order = order;
        box->has_lock = has_lock;
        memcpy(box->arguments, inquiry->arguments, sizeof box->arguments);
        STORE(box->turn, TURN_ASKED);
        ring_bell(&header->mail_bell);
        answered = await_answer(box, header->data[index], order);
        memcpy(inquiry->arguments, box->arguments, sizeof box->arguments);
        if (answered)
            STORE(box->turn, TURN_FREE);
    }
    restore_signals(mask);
    return answered;
}
