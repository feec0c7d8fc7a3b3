// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// What a traced thread does to describe a call: fetch its operands and step through its stack.
// The including file defines struct memory and read_memory.
#pragma once

#include "wire.h"

#define INLINE static inline __attribute__((always_inline))
#define READ_ONCE(x) (*(const volatile __typeof__(x) *)&(x))

struct memory;

// Loads 4 or 8 bytes of the traced process. A bad address gives 0, never a fault.
INLINE int read_memory(struct memory *memory, u64 *value, u64 address, u32 size);

#include ARCH_FILE(capture)

INLINE void fetch_operand(struct memory *memory, struct record *record, const struct hook *hook,
                          const u64 *words, u32 i) {
    struct operand operand = hook->operands[i];
    if (operand.word >= CALL_WORDS)
        return;
    record->values[i] = words[operand.word];
    if (operand.load &&
        !read_memory(memory, &record->values[i], record->values[i] + operand.offset, operand.load))
        record->flags |= RECORD_UNREADABLE;
}

INLINE int condition_is_true(const struct condition *condition, const struct record *record) {
    u64 bits = record->values[condition->operand % MAX_OPERANDS] & condition->mask;
    return (bits == condition->value) != condition->negated;
}

INLINE int wants_stack(const struct hook *hook, const struct record *record) {
    int is_last = record->flags & RECORD_RETURN || !(hook->flags & HOOK_RETURN);
    return hook->flags & HOOK_STACK && is_last && condition_is_true(&hook->stack_if, record);
}

INLINE int wants_measure(const struct hook *hook, const struct record *record, u64 result,
                         const struct cache *cache) {
    if (!(hook->flags & HOOK_MEASURE) ||
        (record->flags & RECORD_RETURN && (result & hook->measure_mask) != hook->measure_value))
        return 0;
    u64 index = pause_index(record->pid, hook->op);
    // The kernel's verifier needs the test of the index, which the compiler would leave out.
    __asm__ volatile("" : "+r"(index));
    return index < PAUSES && !READ_ONCE(cache->pauses[index]);
}

INLINE int read_entry(const struct rule_entry *entry, u32 pid, u64 pc, struct rule *rule) {
    u32 version = READ_ONCE(entry->version);
    if (version & 1 || READ_ONCE(entry->pc) != pc || READ_ONCE(entry->pid) != pid)
        return 0;
    LOAD_FENCE();
    *rule = entry->rule;
    LOAD_FENCE();
    return READ_ONCE(entry->version) == version;
}

INLINE int find_rule(const struct cache *cache, u32 pid, u64 pc, struct rule *rule) {
    const struct rule_set *set = &cache->sets[rule_set_index(pid, pc)];
    for (int i = 0; i < RULE_WAYS; i++) {
        if (read_entry(&set->ways[i], pid, pc, rule))
            return 1;
    }
    return 0;
}

// A stack's digest is a sum, so that no word's multiplications wait for another's.
INLINE u64 digest_term(u64 word, u64 position) {
    u64 mixed = (word ^ (position + 1) * GOLDEN_RATIO) * 0xd6e8feb86659fd93ULL;
    mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93ULL;
    return mixed ^ mixed >> 32;
}

// Sets the digest, and leaves the stack out if vramprof knows it.
INLINE void abbreviate(struct record *record, const struct cache *cache, u64 sum) {
    u8 meaning = record->flags & (RECORD_TRUNCATED | RECORD_OP_NAME);
    record->digest = sum + digest_term(meaning, MAX_FRAMES);
    u64 key = stack_key(record->pid, record->digest);
    for (int i = 0; i < STACK_WAYS; i++) {
        if (READ_ONCE(cache->stack_keys[key % STACK_SETS][i]) == key) {
            record->flags |= RECORD_ABBREVIATED;
            record->frame_count = 0;
            return;
        }
    }
}

INLINE u64 record_words(const struct record *record, const struct hook *hook) {
    u64 frames = record->frame_count;
    return __builtin_offsetof(struct record, values) / sizeof(u64) +
           (frames ? MAX_OPERANDS + frames : hook->operand_count);
}

// Copies the labels to the end of a record, if there are any, and returns how many words they take.
INLINE u64 append_labels(struct record *record, u64 *end, const struct labels *labels) {
    if (!(labels->module | labels->thread | labels->node_thread | labels->has_shape))
        return 0;
    record->flags |= RECORD_LABELS;
    __builtin_memcpy(end, labels, sizeof *labels);
    return LABEL_WORDS - MAX_RANK + labels->rank;
}

// A smashed stack yields any value, and the highest bits of a reported frame and of a rule's key
// have meanings of their own. Walkers test every frame, since not all come from step_frame.
INLINE int in_user_space(const struct frame *frame) {
    return frame->pc < USER_ADDRESS_END;
}

// The address to report for a frame. A signal trampoline is returned to without ever having
// made a call, so the byte before it belongs to another function.
INLINE u64 frame_address(const struct frame *frame, const struct rule *rule) {
    return frame->pc + (rule->kind == RULE_SIGNAL);
}
