#include "evidence/sites.h"

#include "decode/locks/functions.h"
#include "target/scripts.h"

struct site_entry {
    struct site_key {
        const struct image *image;
        uint64_t offset, callers_hash;
        int32_t pid;
        uint32_t op;
    } key;
    const struct place *callers;
    uint32_t caller_count;
    uint32_t index; /* among all workers' sites, once they are merged */
    struct access_shape shape;
    struct lost_samples lost;
    struct place user;
};

void sites_read_callers(const struct access *sample, struct callers *callers)
{
    bool first = true;
    callers->count = 0;
    callers->hash = 0;
    callers->script = (struct place){ 0 };
    for (uint32_t i = 0; i < sample->chain_length && callers->count < MAX_CALLERS; i++) {
        uint64_t address = sample->chain[i];
        if (address >= (uint64_t)PERF_CONTEXT_MAX)
            continue;
        if (!first) {
            callers->addresses[callers->count++] = address;
            callers->hash = hash_mix(callers->hash + 1, address);
        }
        first = false;
    }
}

void sites_add_script(const struct target *target, const struct access *sample, struct callers *callers)
{
    callers->script = scripts_place(target, sample->tid, sample->time);
    callers->hash =
        callers->script.image ? hash_mix(callers->hash + 1, callers->script.offset) : callers->hash;
}

static void learn_site(struct site_list *list, const struct trace *trace, struct resolver *resolver,
                       const struct access *access, const struct callers *callers, struct site_entry *site)
{
    struct place *places = ARENA_NEW(&list->arena, struct place, callers->count + !!callers->script.image);
    /* Without frame pointers a chain wanders off, and then leaves the code. */
    for (; site->caller_count < callers->count; site->caller_count++) {
        uint64_t address = callers->addresses[site->caller_count];
        const struct mapping *mapping = resolver_mapping(resolver, access->pid, address, access->time);
        if (!mapping || !mapping->executable)
            break;
        places[site->caller_count] = mapping_place(mapping, address);
    }
    if (callers->script.image)
        places[site->caller_count++] = callers->script;
    site->callers = places;
    if (!access->size && access->op)
        access_shape_at(trace, (struct place){ site->key.image, site->key.offset }, access->op, &site->shape);
}

uint32_t sites_find(struct site_list *list, const struct trace *trace, struct resolver *resolver,
                    const struct access *access, const struct callers *callers, struct access_shape *shape)
{
    struct place place = resolver_place(resolver, access->pid, access->ip, access->time);
    struct site_key key = { place.image, place.offset, callers->hash, access->pid, access->op };
    size_t known = list->entries.count;
    struct site_entry *site = TABLE_GET(&list->entries, struct site_entry, &key);
    if (list->entries.count > known)
        learn_site(list, trace, resolver, access, callers, site);
    *shape = site->shape;
    return (uint32_t)TABLE_INDEX(&list->entries, site);
}

static int compare_places(struct place a, struct place b)
{
    int64_t left = a.image ? (int64_t)a.image->index : -1;
    int64_t right = b.image ? (int64_t)b.image->index : -1;
    return left != right ? COMPARE(left, right) : COMPARE(a.offset, b.offset);
}

static struct site site_of(const struct site_entry *entry)
{
    return (struct site){ { entry->key.image, entry->key.offset },
                          entry->key.pid,
                          0,
                          entry->callers,
                          entry->caller_count,
                          entry->user };
}

struct named_role {
    const char *key;
    bool is_lock;
};

static bool is_in_lock_function(struct place place, struct symbols *symbols, struct table *roles)
{
    const struct kernel_function *kept = symbols_kernel_function(symbols, place);
    if (kept)
        return function_role_is_lock(lock_function_role_in(place.image, kept->name));
    struct symbol symbol;
    if (!place.image || place.image->kind != IMAGE_FILE || !symbols_function(symbols, place, &symbol))
        return false;
    size_t known = roles->count;
    struct named_role *role = TABLE_GET(roles, struct named_role, &symbol.name);
    if (roles->count > known)
        role->is_lock = function_role_is_lock(lock_function_role(symbol.name));
    return role->is_lock;
}

struct place site_find_user(const struct site *site, struct symbols *symbols, struct table *roles)
{
    size_t near = MIN(site->caller_count, 2U);
    near -= near && place_is_script(site->callers[near - 1]);
    for (size_t i = 0; i < near; i++)
        if (site->callers[i].image != site->place.image)
            return site->callers[i];
    while (near-- > 0)
        if (is_in_lock_function(near ? site->callers[near - 1] : site->place, symbols, roles))
            return site->callers[near];
    return (struct place){ 0 };
}

static int compare_codes(const struct site *a, const struct site *b)
{
    int order = compare_places(a->place, b->place);
    return order ? order : compare_places(a->user, b->user);
}

static int compare_sites(const struct site *a, const struct site *b)
{
    int order = compare_codes(a, b);
    for (size_t i = 0; !order && i < MIN(a->caller_count, b->caller_count); i++)
        order = compare_places(a->callers[i], b->callers[i]);
    if (order)
        return order;
    return a->caller_count != b->caller_count ? COMPARE(a->caller_count, b->caller_count)
                                              : COMPARE(a->pid, b->pid);
}

static int compare_entries(const void *left, const void *right)
{
    struct site a = site_of(*(const struct site_entry *const *)left);
    struct site b = site_of(*(const struct site_entry *const *)right);
    return compare_sites(&a, &b);
}

void sites_merge(struct evidence *evidence, struct site_list *const *lists, size_t count)
{
    VEC(struct site_entry *) entries = { 0 };
    CLEANUP(table_free) struct table roles = { 0 };
    for (size_t i = 0; i < count; i++) {
        TABLE_EACH(struct site_entry, entry, &lists[i]->entries) {
            struct site site = site_of(entry);
            entry->user = site_find_user(&site, evidence->trace->symbols, &roles);
            VEC_PUSH(&entries, entry);
        }
    }
    VEC_SORT(&entries, compare_entries);
    VEC_EACH(entry, &entries) {
        struct site site = site_of(*entry);
        const struct site *last =
            evidence->sites.count ? &evidence->sites.items[evidence->sites.count - 1] : NULL;
        if (!last || compare_sites(last, &site)) {
            site.code = last && !compare_codes(last, &site) ? last->code : (uint32_t)evidence->sites.count;
            site.callers =
                arena_copy(&evidence->arena, site.callers, site.caller_count * sizeof *site.callers);
            VEC_PUSH(&evidence->sites, site);
        }
        (*entry)->index = (uint32_t)evidence->sites.count - 1;
        lost_samples_add(&evidence->sites.items[(*entry)->index].lost, (*entry)->lost);
    }
    VEC_FREE(&entries);
}

void sites_add_lost(struct site_list *list, uint32_t site, struct lost_samples lost)
{
    lost_samples_add(&TABLE_AT(&list->entries, struct site_entry, site)->lost, lost);
}

uint32_t sites_index(const struct site_list *list, uint32_t site)
{
    return TABLE_AT(&list->entries, struct site_entry, site)->index;
}

void sites_free(struct site_list *list)
{
    table_free(&list->entries);
    arena_free(&list->arena);
}
