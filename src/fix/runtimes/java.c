/* Advice for Java. The JVM places fields and objects as it likes, so C's remedies do not hold there. */
#include "findings/runtimes/java.h"
#include "fix/queue.h"
#include "fix/runtimes/languages.h"
#include "symbols/ownership.h"

#define CONTENDED "@jdk.internal.vm.annotation.Contended"
#define CONTENDED_FLAGS                                                                          \
    "compile with --add-exports java.base/jdk.internal.vm.annotation=ALL-UNNAMED, and run with " \
    "-XX:-RestrictContended"

enum {
    CARD_BYTES = 512
};

/* Two lines, as @Contended leaves: an object may begin anywhere on one, and CPUs fetch them in pairs. */
static unsigned padding_of(const struct advice *advice)
{
    return 2 * advice->naming->evidence->trace->line_size;
}

/* The JVM fills the holes that larger fields leave with those of a subclass, so only bytes keep two fields
 * apart. */
static const char *padding_fields(const struct advice *advice)
{
    return arena_printf(advice->naming->arena, "%u unused byte fields", padding_of(advice));
}

/* Whether the finding is in a class, or in code, whose name contains a word. */
static bool uses_already(const struct advice *advice, const char *word)
{
    const struct naming *naming = advice->naming;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++)
        if ((java_class_of(ref) && strstr(java_class_of(ref)->name, word)) ||
            strstr(ref->access->code.function ?: "", word))
            return true;
    return false;
}

static bool uses_adder(const struct advice *advice)
{
    return uses_already(advice, "LongAdder") || uses_already(advice, "Striped64") ||
           uses_already(advice, "CounterCell");
}

static enum pattern advise_stride(struct advice *advice, const struct memory_ref *element)
{
    unsigned stride = MAX(padding_of(advice) / java_field_of(element)->size, 1U);
    text_printf(
        &advice->text,
        "the threads use one %s at places less than a line apart. Give it a stride: make it %u times as "
        "long, and use element (i + 1) * %u for i, which also leaves the line of its length alone. ",
        java_simple_name(java_class_of(element)->name), stride, stride);
    return PATTERN_ELEMENTS;
}

static enum pattern advise_neighbours(struct advice *advice, const struct memory_ref *writer)
{
    const struct java_class *class = java_class_of(writer);
    const char *name = java_simple_name(class->name);
    text_printf(
        &advice->text,
        "%s and %s are in different objects that lie side by side. Allocating them apart does not last, "
        "since collections move them. ",
        phrase_name(advice, advice->parties.first), phrase_name(advice, advice->parties.second));
    if (class->kind == JIT_CLASS_ARRAY)
        text_printf(&advice->text, "Leave %u bytes unused at each end of the %s. ", padding_of(advice), name);
    else if (ownership_is_library_method(class->name))
        text_printf(&advice->text, "Use a subclass of %s with %s%s. ", name, padding_fields(advice),
                    strstr(name, "Atomic") && !uses_adder(advice)
                        ? ", or for a counter a LongAdder, which pads itself"
                        : "");
    else
        text_printf(&advice->text,
                    "Annotate the class %s with " CONTENDED ", " CONTENDED_FLAGS ". Without flags, pad by "
                    "inheritance: %s in a superclass, and as many in a subclass. ",
                    name, padding_fields(advice));
    return PATTERN_BLOCKS;
}

static enum pattern advise_fields(struct advice *advice)
{
    const struct java_field *low = java_field_of(advice->parties.first),
                            *high = java_field_of(advice->parties.second);
    const char *first = phrase_name(advice, advice->parties.first),
               *second = phrase_name(advice, advice->parties.second);
    const char *owner = java_simple_name(high->owner);
    if (java_class_of(advice->parties.second)->kind == JIT_CLASS_STATICS)
        text_printf(&advice->text,
                    "move %s and %s into an object of their own, held in a static final field, and annotate "
                    "each with " CONTENDED ", which does nothing for static fields; " CONTENDED_FLAGS
                    ". For a counter, a "
                    "LongAdder needs no flags. ",
                    first, second);
    else if (ownership_is_library_method(high->owner))
        text_printf(
            &advice->text,
            "%s and %s are fields of %s, which you cannot pad. Use a class that keeps them apart%s, or give "
            "each thread an instance of its own. ",
            first, second, owner,
            strstr(owner, "Queue") && !uses_already(advice, "jctools") ? ", such as a queue of JCTools" : "");
    else if (low->is_header)
        text_printf(
            &advice->text,
            "%s shares a line with the object's header, which locking writes and type checks read. Annotate "
            "it with " CONTENDED ", " CONTENDED_FLAGS ". Without flags, give %s a superclass with %s. ",
            second, owner, padding_fields(advice));
    else
        text_printf(&advice->text,
                    "annotate %s in %s with " CONTENDED ", " CONTENDED_FLAGS
                    ". Without flags, pad by superclass, "
                    "since the JVM reorders the fields of one class: declare %s in a base class, %s in a "
                    "subclass of that, and %s in a subclass of that. "
                    "Larger fields leave holes, which the JVM fills. ",
                    second, owner, first, padding_fields(advice), second);
    return advice->parties.first->access->writes && advice->parties.second->access->writes
               ? PATTERN_FIELDS
               : PATTERN_READ_MOSTLY;
}

static enum pattern advise_apart(struct advice *advice, const struct managed *managed)
{
    const struct memory_ref *first = advice->parties.first, *second = advice->parties.second;
    if (!second || !java_field_of(first) || !java_field_of(second)) {
        text_printf(&advice->text,
                    "keep %s %u bytes from what other threads use. For a field, annotate it with " CONTENDED
                    ", " CONTENDED_FLAGS "; in an array, use a stride. ",
                    phrase_name(advice, first), padding_of(advice));
        return PATTERN_UNNAMED;
    }
    bool is_placed = first->unit.size && second->unit.size;
    if (java_class_of(first)->name != java_class_of(second)->name ||
        (is_placed &&
         second->unit.offset - first->unit.offset != second->access->offset - first->access->offset &&
         (first->line == second->line || java_class_of(first)->kind != JIT_CLASS_ARRAY)))
        return advise_neighbours(advice, first->access->writes ? first : second);
    return java_class_of(second)->kind == JIT_CLASS_ARRAY ? advise_stride(advice, second)
                                                          : advise_fields(advice);
}

static enum pattern advise_shared(struct advice *advice, const struct managed *managed)
{
    const struct memory_ref *ref = advice->parties.shared;
    const struct java_field *field = java_field_of(ref);
    const char *name = phrase_name(advice, ref),
               *class = field ? java_simple_name(java_class_of(ref)->name) : "";
    if (java_is_lock(ref) || (field && strstr(field->owner, "java.util.concurrent.locks."))) {
        text_printf(
            &advice->text,
            "threads compete for %s %s, which padding cannot change. Take it less often, with a batch of "
            "work "
            "each time, or split it and its data into shards%s. ",
            java_is_lock(ref) ? "the lock of a" : "a lock, a", class,
            uses_already(advice, "ConcurrentHashMap") || uses_adder(advice)
                ? ""
                : "; for a counter or a map, use a LongAdder or a ConcurrentHashMap instead");
        return PATTERN_LOCK;
    }
    if (field && queue_is_named(field->owner))
        return queue_advise(advice, name, "");
    if (advice->parties.writer_count < 2) {
        text_printf(&advice->text,
                    "%s, which padding cannot change. Write it less often, or "
                    "let the readers keep a copy, and look less often. ",
                    phrase_one_writer(advice, "thread", name));
        return PATTERN_FLAG;
    }
    bool is_number = (!field || strcmp(field->type, "long") == 0 || strcmp(field->type, "int") == 0) &&
                     !uses_adder(advice);
    text_printf(
        &advice->text, "several threads write %s itself, which padding cannot change. %s", name,
        is_number
            ? "If it is a count that is seldom read, use a java.util.concurrent.atomic.LongAdder, which "
              "gives each thread a cell of its own. Else let "
            : "Let ");
    text_printf(&advice->text, "each thread work on data of its own, and pass on its changes in batches. ");
    return PATTERN_COUNTER;
}

static enum pattern advise_cards(struct advice *advice, const struct managed *managed)
{
    unsigned kib = advice->naming->evidence->trace->line_size * CARD_BYTES / 1024;
    text_printf(
        &advice->text,
        "each store of a reference also writes a byte of the collector's card table, where one line stands "
        "for %u KiB of heap. Keep the objects that different threads store references into that far apart, "
        "or try -XX:+UseCondCardMark, which writes a card only if it is clean, or another collector. ",
        kib);
    return PATTERN_CARD_TABLE;
}

static void suggest_more(struct advice *advice, const struct managed *managed)
{
    const struct memory_ref *ref = advice->naming->heaviest;
    if (ownership_is_library_method(ref->access->code.function))
        text_printf(&advice->more,
                    "To see who calls %s, run java with -XX:+PreserveFramePointer, and record with -g. ",
                    ref->access->code.function);
    else if (!(java_machine(advice->naming)->facts.flags & JIT_JVM_EXACT_LINES))
        text_printf(&advice->more,
                    "Methods and lines are those of the next safepoint; for exact ones, run java with "
                    "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints. ");
}

static void say_whose(struct advice *advice, const struct managed *managed)
{
    text_printf(
        &advice->more,
        "The line is outside the Java heap. Unless it is in a direct buffer, it is the JVM's, such as "
        "a class's cache of its last interface check. ");
}

const struct language_advice java_advice = { NULL, advise_apart, advise_shared, suggest_more };
const struct language_advice java_card_advice = { advise_cards, .more = suggest_more };
const struct language_advice beside_java_advice = { NULL, plain_apart, plain_shared, say_whose };
