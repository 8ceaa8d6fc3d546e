/* Judging whether a binary is the one that was profiled, where the profile has no build id. In the right binary, each
 * return address follows a call, and that call leads to the function below it in the stack. */
#include "symbols/matching.h"

#include <elf.h>

uint64_t pdb_address_in(const pdb_binary *binary, pdb_addressing addressing, uint64_t number) {
    if (addressing.origin == PDB_FROM_FILE)
        return pdb_address_of_offset(binary->layout, number);
    number += addressing.origin == PDB_FROM_BASE ? binary->layout->first_address : 0;
    return pdb_segment_at(binary->layout, number) ? number : 0;
}

/* The `size` bytes of code from that address, or NULL. */
static const unsigned char *code_at(const pdb_elf_file *file, uint64_t address, size_t size) {
    const pdb_segment *segment = pdb_segment_at(file, address);
    if (!segment || !segment->code || size > segment->size - (address - segment->address))
        return NULL;
    return segment->code + (address - segment->address);
}

static uint32_t word_at(const unsigned char *bytes) {
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/* Where the direct call, or with `or_jump` the direct jump, that ends at this address leads; 0 if there is none. */
static uint64_t target_before(const pdb_elf_file *file, uint64_t end, bool or_jump) {
    const unsigned char *code = code_at(file, end - 6, 6);
    if (!code)
        return 0;
    uint32_t word = word_at(code + 2);
    uint64_t target = 0;
    if (file->machine == EM_AARCH64) {
        if (end % 4 == 0 && (word >> 26 == 0x25 || (or_jump && word >> 26 == 0x05))) /* BL, B */
            target = end - 4 + (uint64_t)(int64_t)((int32_t)(word << 6) / 16);
    } else if (code[1] == 0xE8 || (or_jump && (code[1] == 0xE9 || (code[0] == 0x0F && code[1] >> 4 == 8)))) {
        target = end + (uint64_t)(int64_t)(int32_t)word;
    } else if (or_jump && code[4] == 0xEB) {
        target = end + (uint64_t)(int64_t)(int8_t)code[5];
    }
    return pdb_segment_at(file, target) ? target : 0;
}

/* The length of x86's `call` through a register or memory, given the two bytes after its 0xFF; 0 for anything else. */
static size_t indirect_call_size(unsigned operand, unsigned index) {
    unsigned mode = operand >> 6, base = operand & 7;
    if ((operand >> 3 & 7) != 2)
        return 0;
    bool indexed = mode != 3 && base == 4, no_base = mode == 0 && (indexed ? index & 7 : base) == 5;
    return 2 + indexed + (mode == 1 ? 1 : mode == 2 || no_base ? 4 : 0);
}

static bool follows_call(const pdb_elf_file *file, uint64_t address) {
    enum { MAX_CALL_BYTES = 7 };
    const unsigned char *code = code_at(file, address - MAX_CALL_BYTES, MAX_CALL_BYTES);
    if (!code || target_before(file, address, false))
        return code;
    if (file->machine == EM_AARCH64) /* BLR, also with pointer authentication */
        return address % 4 == 0 && (word_at(code + MAX_CALL_BYTES - 4) & 0xFEFFF000) == 0xD63F0000;
    for (size_t size = 2; size <= MAX_CALL_BYTES; size++) {
        const unsigned char *start = code + MAX_CALL_BYTES - size;
        if (start[0] == 0xFF && indirect_call_size(start[1], size > 2 ? start[2] : 0) == size)
            return true;
    }
    return false;
}

/* Tail calls and frames without a frame pointer leave functions out of a stack, so a call may lead there in steps. */
static bool leads_to(pdb_pool *parent, const pdb_binary *binary, const pdb_code_range *from, const pdb_code_range *to) {
    enum { MAX_FUNCTIONS = 32, MAX_BYTES = 1 << 16 };
    pdb_pool *pool = pdb_pool_new(parent);
    PDB_ARRAY(pdb_code_range) reached = {0};
    pdb_map seen = {.pool = pool};
    PDB_PUSH(pool, reached, *from);
    pdb_map_add(&seen, from->start, 1);
    for (size_t at = 0; at < reached.count && at < MAX_FUNCTIONS && !pdb_map_get(&seen, to->start); at++) {
        pdb_code_range function = reached.items[at];
        for (uint64_t end = function.start + 1; end <= function.end && end - function.start < MAX_BYTES; end++) {
            uint64_t target = target_before(binary->layout, end, true);
            const pdb_code_range *next = target ? pdb_binary_function(binary, target) : NULL;
            if (next && !pdb_map_get(&seen, next->start) && pdb_map_add(&seen, next->start, 1))
                PDB_PUSH(pool, reached, *next);
        }
    }
    bool found = pdb_map_get(&seen, to->start);
    pdb_pool_free(pool);
    return found;
}

pdb_evidence pdb_check_call_sites(pdb_pool *pool, const pdb_binary *binary, pdb_addressing addressing,
                                  const pdb_seen_calls *calls, bool follow_calls) {
    const pdb_elf_file *file = binary->layout;
    pdb_evidence found = {0};
    if (!file->has_code || (file->machine != EM_X86_64 && file->machine != EM_386 && file->machine != EM_AARCH64))
        return found;
    pdb_map returns = {.pool = pool}, pairs = {.pool = pool};
    size_t unreachable_callees = 0;
    PDB_EACH (call, *calls) {
        uint64_t address = pdb_address_in(binary, addressing, call->caller - addressing.after_calls) + 1;
        if (!pdb_map_get(&returns, address) && pdb_map_add(&returns, address, 1))
            found.misplaced += !follows_call(file, address);
        const pdb_code_range *called = pdb_binary_function(binary, target_before(file, address, false)),
                             *seen = pdb_binary_function(
                                 binary, call->callee ? pdb_address_in(binary, addressing, call->callee) : 0);
        if (follow_calls && called && seen && !found.misplaced &&
            !pdb_map_get(&pairs, pdb_pair(called->item, seen->item))) {
            pdb_map_add(&pairs, pdb_pair(called->item, seen->item), 1);
            unreachable_callees += called != seen && !leads_to(pool, binary, called, seen);
        }
    }
    found.returns = returns.used;
    /* A few may go through a pointer on the way. */
    found.calls_lead_elsewhere = unreachable_callees * 4 > pairs.used;
    return found;
}
