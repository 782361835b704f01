/* An address that `c2c record` worked out from a sample's registers and stack before it blanked them.
 *
 * They travel as polls do (perfdata/sleep_poll.h), in EVENT_UPDATE records of a kind of their own. */
#pragma once

#include "base/table.h"
#include "base/text.h"
#include "perfdata/recording.h"

struct kept_address {
    struct {
        uint64_t time, tid;
    } key;             /* of the sample */
    uint64_t ip, addr; /* an instruction near it, and the address that this uses */
    uint32_t operand;  /* which of its uses of memory that is, from 0 */
    int32_t distance;  /* in instructions: 0 for the last before the sample, 1 for the first after it */
};

/* Appends whole records. */
void kept_addresses_pack(struct text *out, const struct kept_address *addresses, size_t count);
/* Adds those of a record to a table. Any other record has none. */
void kept_addresses_read(struct record record, struct table *addresses);
