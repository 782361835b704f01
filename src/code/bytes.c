#include "code/bytes.h"

bool code_at(const struct code_store *store, struct place place, struct code *code)
{
    return place.image && symbols_code(store->symbols, place, code);
}

const uint8_t *code_constants(const struct code_store *store, const struct image *image, uint64_t address,
                              size_t *size)
{
    return symbols_constants(store->symbols, image, address, size);
}
