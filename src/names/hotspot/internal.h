/* Private to names/hotspot/. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "names/hotspot/hotspot.h"

struct java_names {
    struct table instructions, types;
    struct arena arena;
};
