#include "code/bytes.h"

bool code_at(const struct code_store *store, struct place place, struct code *code)
{
    return place.image && (store->symbols ? symbols_code(store->symbols, place, code)
                                          : store->find(store->context, place, code));
}

const uint8_t *code_constants(const struct code_store *store, const struct image *image, uint64_t address,
                              size_t *size)
{
    return store->symbols ? symbols_constants(store->symbols, image, address, size) : NULL;
}
