/* Advice for Java. The JVM places fields and objects as it likes, so C's remedies do not hold there. Each
 * adds sentences, and returns its pattern. */
#pragma once

#include "findings/patterns.h"
#include "fix/phrases.h"

enum pattern java_advise_apart(struct advice *advice);
enum pattern java_advise_shared(struct advice *advice);
enum pattern java_advise_cards(struct advice *advice);
/* How to learn what this recording could not tell. */
void java_suggest_more(struct advice *advice, const struct jvm *jvm);
