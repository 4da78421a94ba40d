/* The hash graph as a plain scalar loop: the peer that the interpreter is timed against. */
#include <stddef.h>
#include <stdint.h>

static inline uint64_t mix(uint64_t x) {
    x += 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

void hash_graph(size_t n, const uint64_t *cycle, const uint64_t *tenant, const uint64_t *op, uint64_t *account,
                uint64_t *shard, uint64_t *kind, uint64_t *token) {
    for (size_t i = 0; i < n; i++) {
        uint64_t h1 = mix(cycle[i] + tenant[i]), id = h1 % 10000000;
        uint64_t h2 = mix(id ^ op[i]), h3 = mix(h1 + op[i]);
        account[i] = id;
        shard[i] = h2 % 64;
        kind[i] = h3 % 8;
        token[i] = mix(h2 + h3);
    }
}
