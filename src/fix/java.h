/* Advice for Java. The JVM places fields and objects as it likes, so C's remedies do not hold there. Each
 * adds sentences, and returns the key of its pattern. */
#pragma once

#include "fix/remedy.h"

const char *java_advise_apart(struct remedy *remedy);
const char *java_advise_shared(struct remedy *remedy);
const char *java_advise_cards(struct remedy *remedy);
/* How to learn what this recording could not tell. */
void java_suggest_more(struct remedy *remedy, const struct jvm *jvm);
