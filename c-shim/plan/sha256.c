/* SHA-256, as FIPS 180-4 defines it. Every load takes it, so it uses the processor's own instructions where it can. */
#include "reader.h"

static const uint32_t ROUND_CONSTANTS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

static uint32_t rotated(uint32_t x, int count) {
    return x >> count | x << (32 - count);
}

static void compress(uint32_t *state, const unsigned char *block) {
    uint32_t words[64];
    memcpy(words, block, 64);
    for (int i = 0; i < 16; i++) words[i] = __builtin_bswap32(words[i]);
    for (int i = 16; i < 64; i++) {
        const uint32_t far = words[i - 15], near = words[i - 2];
        words[i] = words[i - 16] + (rotated(far, 7) ^ rotated(far, 18) ^ far >> 3) + words[i - 7] +
                   (rotated(near, 17) ^ rotated(near, 19) ^ near >> 10);
    }
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], f = state[5], g = state[6],
             h = state[7];
    for (int i = 0; i < 64; i++) {
        const uint32_t first =
            h + (rotated(e, 6) ^ rotated(e, 11) ^ rotated(e, 25)) + (g ^ (e & (f ^ g))) + ROUND_CONSTANTS[i] + words[i];
        const uint32_t second = (rotated(a, 2) ^ rotated(a, 13) ^ rotated(a, 22)) + ((a & b) | (c & (a | b)));
        h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
    }
    const uint32_t added[] = {a, b, c, d, e, f, g, h};
    for (int i = 0; i < 8; i++) state[i] += added[i];
}

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

__attribute__((target("sha,ssse3"))) static void compress_natively(uint32_t *state, const unsigned char *bytes,
                                                                   size_t count) {
    const __m128i big_endian = _mm_set_epi64x(0x0c0d0e0f08090a0b, 0x0405060700010203);
    const int *in = (const int *)state;
    __m128i abef = _mm_set_epi32(in[0], in[1], in[4], in[5]), cdgh = _mm_set_epi32(in[2], in[3], in[6], in[7]);
    for (; count > 0; bytes += 64, count -= 64) {
        const __m128i first_abef = abef, first_cdgh = cdgh;
        __m128i words[16];
#pragma GCC unroll 16
        for (int i = 0; i < 16; i++) {
            if (i < 4) {
                words[i] = _mm_shuffle_epi8(_mm_loadu_si128((const void *)(bytes + 16 * i)), big_endian);
            } else {
                const __m128i far = _mm_sha256msg1_epu32(words[i - 4], words[i - 3]);
                const __m128i middle = _mm_alignr_epi8(words[i - 1], words[i - 2], 4);
                words[i] = _mm_sha256msg2_epu32(_mm_add_epi32(far, middle), words[i - 1]);
            }
            const __m128i terms = _mm_add_epi32(words[i], _mm_loadu_si128((const void *)(ROUND_CONSTANTS + 4 * i)));
            cdgh = _mm_sha256rnds2_epu32(cdgh, abef, terms);
            abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_shuffle_epi32(terms, 0x0e));
        }
        abef = _mm_add_epi32(abef, first_abef);
        cdgh = _mm_add_epi32(cdgh, first_cdgh);
    }
    uint32_t lanes[8];
    memcpy(lanes, (__m128i[]){abef, cdgh}, sizeof lanes);
    for (int i = 0; i < 8; i++) state[i] = lanes[(int[]){3, 2, 7, 6, 1, 0, 5, 4}[i]];
}
#endif

void tbp_sha256(const unsigned char *bytes, size_t count, char *digits) {
    uint32_t state[] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    size_t done = 0;
#ifdef __x86_64__
    unsigned features, unused;
    if (__get_cpuid_count(7, 0, &unused, &features, &unused, &unused) && features & bit_SHA)
        compress_natively(state, bytes, done = count - count % 64);
#endif
    for (; count - done >= 64; done += 64) compress(state, bytes + done);
    unsigned char tail[128] = {0};
    const size_t tail_bytes = count - done < 56 ? 64 : 128;
    memcpy(tail, bytes + done, count - done);
    tail[count - done] = 0x80;
    memcpy(tail + tail_bytes - 8, &(uint64_t){__builtin_bswap64(8 * (uint64_t)count)}, 8);
    for (size_t at = 0; at < tail_bytes; at += 64) compress(state, tail + at);
    for (int i = 0; i < 8; i++) snprintf(digits + 8 * i, 9, "%08x", (unsigned)state[i]);
}
