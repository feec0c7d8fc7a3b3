// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
//
// The part of wire.h that is particular to x86-64.
#pragma once

enum { PAGE = 4096, REGISTER_WORDS = 6 }; // that many arguments are passed in registers

// The same numbers as unwind.Base.
enum base { BASE_UNCHANGED, BASE_CFA, BASE_SP, BASE_BP, BASE_BX, BASE_LOST };

// RULE_PLAIN is a call whose CFA is above sp or bp, with the return address just below it. bp and
// bx are saved further below, or have an offset of 0. All offsets are whole words within these
// bounds.
enum { PLAIN_FRAME_WORDS = 1 << 15, PLAIN_SLOT_WORDS = 1 << 6 };

// How to get from a frame to its caller's. Each saved value is in memory at base plus offset.
struct rule {
    i32 cfa_offset;
    i16 return_offset, bp_offset, bx_offset;
    u8 cfa_base, return_base, bp_base, bx_base;
    u8 traits;
    u8 kind;
};
