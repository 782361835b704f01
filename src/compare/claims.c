#include "compare/claims.h"

#include "findings/frames.h"

/* Of an access that was only seen beside samples, or whose sampler gives it no cost. */
#define LEAST_WEIGHT 1e-6

enum {
    STALL_REACH = 4 /* instructions */
};

struct claim {
    size_t finding;
    double weight;
};

enum claim_kind {
    CLAIM_DIRECT,
    CLAIM_NESTED,  /* the accesses are in loops within the region */
    CLAIM_CALLERS, /* on the loops that call a function, where the samples did not show its caller */
};

struct claimed_region {
    struct {
        struct code_region region;
        uint64_t kind;
    } key;
    double weight;
    VEC(struct claim) claims;
};

struct claim_home {
    struct code_region key;
    double weight;
};

struct named_image {
    uint64_t key;
    const struct image *image;
};

struct claiming {
    struct claims *claims;
    struct code_map *map;
    struct table images;
};

static void add_claim(struct claims *claims, struct code_position position, enum claim_kind kind,
                      struct claim claim)
{
    struct claimed_region wanted = { .key.kind = kind };
    do {
        wanted.key.region = position.region;
        struct claimed_region *region = TABLE_GET(&claims->regions, struct claimed_region, &wanted.key);
        if (!region->claims.count || region->claims.items[region->claims.count - 1].finding != claim.finding)
            VEC_PUSH(&region->claims, (struct claim){ claim.finding });
        region->claims.items[region->claims.count - 1].weight += claim.weight;
        region->weight += claim.weight;
        wanted.key.kind = CLAIM_NESTED;
    } while (code_position_widen(&position));
}

/* The frames come from another recording, in which images have other numbers. */
static struct code_position locate(struct claiming *all, const struct location *frame)
{
    uint64_t key = hash_text(0, frame->binary);
    const struct named_image *known = TABLE_FIND(&all->images, struct named_image, &key);
    if (!known)
        return code_map_named(frame->function ?: "?");
    all->claims->in_kernel |= image_is_kernels(known->image);
    return code_map_find(all->map, (struct place){ known->image, frame->offset });
}

static uint64_t instruction_key(struct code_position position, uint32_t steps_back)
{
    return hash_mix(position.region.function, position.index - steps_back);
}

/* Returns the stack's home. Frames that were inlined have the place of the one that follows. */
static struct code_region claim_stack(struct claiming *all, const struct finding_stack *stack,
                                      struct claim claim)
{
    const struct location *frames = stack->frames;
    size_t own = frames_first_own(frames, stack->frame_count), depth = 0, own_functions = 0;
    struct code_region home = { 0 };
    for (size_t i = 0; i < stack->frame_count && own_functions < 2; i++) {
        if (i + 1 < stack->frame_count && frames[i].offset == frames[i + 1].offset &&
            frames[i].image == frames[i + 1].image)
            continue;
        struct code_position position = locate(all, &frames[i]);
        add_claim(all->claims, position, CLAIM_DIRECT, claim);
        table_add_word(&all->claims->accesses, instruction_key(position, 0));
        if (i >= own && position.region.loop != NO_BLOCK)
            return position.region;
        own_functions += i >= own;
        if (!depth++ || own_functions == 1)
            home = position.region;
    }
    if (own_functions == 1)
        add_claim(all->claims, (struct code_position){ home }, CLAIM_CALLERS, claim);
    return home;
}

static uint64_t claim_finding(struct claiming *all, const struct finding *finding, size_t index)
{
    CLEANUP(table_free) struct table homes = { 0 };
    struct claim_home best = { 0 };
    for (size_t i = 0; i < finding->access_count; i++) {
        for (size_t j = 0; j < finding->accesses[i].stack_count; j++) {
            const struct finding_stack *stack = &finding->accesses[i].stacks[j];
            struct claim claim = { index, MAX(stack->cost_percent, LEAST_WEIGHT) };
            struct code_region region = claim_stack(all, stack, claim);
            struct claim_home *home = TABLE_GET(&homes, struct claim_home, &region);
            home->weight += claim.weight;
            best = home->weight > best.weight ? *home : best;
        }
    }
    return hash_mix(best.key.function, best.key.loop);
}

void claims_make(struct claims *claims, struct code_map *map, const struct explanation *explanation,
                 uint64_t *homes)
{
    struct claiming all = { claims, map };
    for (size_t i = 0; i < target_image_count(map->trace->target); i++) {
        const struct image *image = target_image(map->trace->target, i);
        if (image->kind != IMAGE_GENERATED)
            TABLE_GET(&all.images, struct named_image, &(uint64_t){ hash_text(0, image->name) })->image =
                image;
    }
    for (size_t i = 0; i < explanation->finding_count; i++)
        homes[i] = claim_finding(&all, &explanation->findings[i], i);
    table_free(&all.images);
}

void claims_free(struct claims *claims)
{
    TABLE_EACH(struct claimed_region, region, &claims->regions)
        VEC_FREE(&region->claims);
    table_free(&claims->regions);
    table_free(&claims->accesses);
}

bool claims_is_at_access(const struct claims *claims, struct code_position position)
{
    for (uint32_t back = 0; position.function && back <= MIN(position.index, STALL_REACH); back++)
        if (TABLE_FIND(&claims->accesses, struct table_word, &(uint64_t){ instruction_key(position, back) }))
            return true;
    return !position.function;
}

static bool divide(const struct claims *claims, struct code_region region, enum claim_kind kind, double time,
                   double *times)
{
    struct claimed_region wanted = { { region, kind } };
    const struct claimed_region *claimed = TABLE_FIND(&claims->regions, struct claimed_region, &wanted.key);
    for (size_t i = 0; claimed && i < claimed->claims.count; i++)
        times[claimed->claims.items[i].finding] += time * claimed->claims.items[i].weight / claimed->weight;
    return claimed != NULL;
}

static bool divide_by_callee(const struct claims *claims, struct code_map *map, struct code_position position,
                             double time, double *times)
{
    struct function *function = position.function;
    for (uint32_t number = 0; position.region.loop != NO_BLOCK && number < function->block_count; number++) {
        const struct block *block = &function->blocks[number];
        if (!block->calls || position.loops.innermost[number] != position.region.loop)
            continue;
        for (uint32_t index = block->first; index <= block->last; index++) {
            const struct instruction *call = function_instruction(function, index);
            if (call->flow == FLOW_CALL && call->has_target &&
                divide(claims, code_map_find(map, function_place(function, call->target)).region,
                       CLAIM_CALLERS, time, times))
                return true;
        }
    }
    return false;
}

bool claims_divide(const struct claims *claims, struct code_map *map, struct code_position position,
                   double time, double *times)
{
    struct code_position around = position;
    do {
        if (divide(claims, around.region, CLAIM_DIRECT, time, times) ||
            divide(claims, around.region, CLAIM_NESTED, time, times))
            return true;
    } while (code_position_widen(&around));
    return divide_by_callee(claims, map, position, time, times);
}
