/* SIMD on sixteen bytes, in the compiler's portable vectors. A comparison gives 0xFF in each byte where it holds. */
#ifndef PDB_BASE_SIMD_H
#define PDB_BASE_SIMD_H

#include <endian.h>
#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef unsigned char pdb_simd __attribute__((vector_size(16)));

static inline pdb_simd pdb_simd_at(const void *bytes) {
    pdb_simd vector;
    memcpy(&vector, bytes, sizeof vector);
    return vector;
}

/* The top bit of each byte, with the first byte's lowest. */
static inline uint32_t pdb_simd_bits(pdb_simd vector) {
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)vector);
#else
    const uint64_t tops = 0x8080808080808080, gather = 0x0002040810204081;
    uint64_t halves[2];
    memcpy(halves, &vector, sizeof halves);
    return (uint32_t)((le64toh(halves[0]) & tops) * gather >> 56 | (le64toh(halves[1]) & tops) * gather >> 56 << 8);
#endif
}

#endif
