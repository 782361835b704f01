#include "fix/java.h"

#include "findings/java.h"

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

static enum pattern advise_stride(struct advice *advice, const struct memory_ref *element)
{
    unsigned stride = MAX(padding_of(advice) / java_field_at(element->java)->size, 1U);
    text_printf(
        &advice->text,
        "the threads use one %s at places less than a line apart. Give it a stride: make it %u times as "
        "long, and use element (i + 1) * %u for i, which also leaves the line of its length alone. ",
        java_simple_name(element->java.class->name), stride, stride);
    return PATTERN_ELEMENTS;
}

static enum pattern advise_neighbours(struct advice *advice, const struct memory_ref *writer)
{
    const struct java_class *class = writer->java.class;
    const char *name = java_simple_name(class->name);
    text_printf(
        &advice->text,
        "%s and %s are in different objects that lie side by side. Allocating them apart does not last, "
        "since collections move them. ",
        phrase_name(advice, advice->parties.first), phrase_name(advice, advice->parties.second));
    if (class->kind == JIT_CLASS_ARRAY)
        text_printf(&advice->text, "Leave %u bytes unused at each end of the %s. ", padding_of(advice), name);
    else if (java_is_library(class->name))
        text_printf(&advice->text, "Use a subclass of %s with %u unused long fields%s. ", name,
                    padding_of(advice) / 8,
                    strstr(name, "Atomic") ? ", or for a counter a LongAdder, which pads itself" : "");
    else
        text_printf(&advice->text,
                    "Annotate the class %s with " CONTENDED ", " CONTENDED_FLAGS ". Without flags, pad by "
                    "inheritance: %u unused long fields in a superclass, and as many in a subclass. ",
                    name, padding_of(advice) / 8);
    return PATTERN_BLOCKS;
}

static enum pattern advise_fields(struct advice *advice)
{
    const struct java_field *low = java_field_at(advice->parties.first->java),
                            *high = java_field_at(advice->parties.second->java);
    const char *first = phrase_name(advice, advice->parties.first),
               *second = phrase_name(advice, advice->parties.second);
    const char *owner = java_simple_name(high->owner);
    unsigned longs = padding_of(advice) / 8;
    if (advice->parties.second->java.class->kind == JIT_CLASS_STATICS)
        text_printf(&advice->text,
                    "move %s and %s into an object of their own, held in a static final field, and annotate "
                    "each with " CONTENDED ", which does nothing for static fields; " CONTENDED_FLAGS
                    ". For a counter, a "
                    "LongAdder needs no flags. ",
                    first, second);
    else if (java_is_library(high->owner))
        text_printf(
            &advice->text,
            "%s and %s are fields of %s, which you cannot pad. Use a class that keeps them apart%s, or give "
            "each thread an instance of its own. ",
            first, second, owner, strstr(owner, "Queue") ? ", such as a queue of JCTools" : "");
    else if (low->is_header)
        text_printf(
            &advice->text,
            "%s shares a line with the object's header, which locking writes and type checks read. Annotate "
            "it with " CONTENDED ", " CONTENDED_FLAGS ". Without flags, give %s a superclass with an unused "
            "int and %u unused long fields. ",
            second, owner, longs);
    else
        text_printf(
            &advice->text,
            "annotate %s in %s with " CONTENDED ", " CONTENDED_FLAGS ". Without flags, pad by superclass, "
            "since the JVM reorders the fields of one class: declare %s in a base class, %u unused long "
            "fields in a subclass of that, and %s in a subclass of that. ",
            second, owner, first, longs, second);
    return advice->parties.first->access->writes && advice->parties.second->access->writes
               ? PATTERN_FIELDS
               : PATTERN_READ_MOSTLY;
}

enum pattern java_advise_apart(struct advice *advice)
{
    const struct memory_ref *first = advice->parties.first, *second = advice->parties.second;
    if (!second || !java_field_at(first->java) || !java_field_at(second->java)) {
        text_printf(&advice->text,
                    "keep %s %u bytes from what other threads use. For a field, annotate it with " CONTENDED
                    ", " CONTENDED_FLAGS "; in an array, use a stride. ",
                    phrase_name(advice, first), padding_of(advice));
        return PATTERN_UNNAMED;
    }
    bool is_placed = first->java.size && second->java.size;
    if (first->java.class->name != second->java.class->name ||
        (is_placed &&
         second->java.offset - first->java.offset != second->access->offset - first->access->offset &&
         (first->line == second->line || first->java.class->kind != JIT_CLASS_ARRAY)))
        return advise_neighbours(advice, first->access->writes ? first : second);
    return second->java.class->kind == JIT_CLASS_ARRAY ? advise_stride(advice, second)
                                                       : advise_fields(advice);
}

enum pattern java_advise_shared(struct advice *advice)
{
    const struct memory_ref *ref = advice->parties.shared;
    const struct java_field *field = java_field_at(ref->java);
    const char *name = phrase_name(advice, ref),
               *class = field ? java_simple_name(ref->java.class->name) : "";
    if (java_is_lock(ref) || (field && strstr(field->owner, "java.util.concurrent.locks."))) {
        text_printf(
            &advice->text,
            "threads compete for %s %s, which padding cannot change. Take it less often, with a batch of "
            "work "
            "each time, or split it and its data into shards; for a counter or a map, use a LongAdder or a "
            "ConcurrentHashMap instead. ",
            java_is_lock(ref) ? "the lock of a" : "a lock, a", class);
        return PATTERN_LOCK;
    }
    if (!advice->parties.has_several_writers) {
        text_printf(
            &advice->text,
            "one thread writes %s while others read it, which padding cannot change. Write it less often, or "
            "let the readers keep a copy, and look less often. ",
            name);
        return PATTERN_FLAG;
    }
    bool is_number = !field || strcmp(field->type, "long") == 0 || strcmp(field->type, "int") == 0;
    text_printf(
        &advice->text, "several threads write %s itself, which padding cannot change. %s", name,
        is_number
            ? "If it is a count that is seldom read, use a java.util.concurrent.atomic.LongAdder, which "
              "gives each thread a cell of its own. Else let "
            : "Let ");
    text_printf(&advice->text, "each thread work on data of its own, and pass on its changes in batches. ");
    return PATTERN_COUNTER;
}

enum pattern java_advise_cards(struct advice *advice)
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

void java_suggest_more(struct advice *advice, const struct jvm *jvm)
{
    const struct memory_ref *ref = advice->naming->heaviest;
    if (java_is_library(ref->access->code.function))
        text_printf(&advice->more,
                    "To see who calls %s, run java with -XX:+PreserveFramePointer, and record with -g. ",
                    ref->access->code.function);
    else if (!(jvm->facts.flags & JIT_JVM_EXACT_LINES))
        text_printf(&advice->more,
                    "Methods and lines are those of the next safepoint; for exact ones, run java with "
                    "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints. ");
}
