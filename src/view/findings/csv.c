#include "view/findings/csv.h"

#include "findings/location.h"
#include "view/csv.h"

#include <inttypes.h>

static const char header[] =
    "finding,verdict,object,kind,type,allocated_at,offset,size,variable,field,reads,writes,"
    "atomic,tids,threads,samples,cost,cost_unit,cost_percent,function,file,line,binary,advice,wait_percent\n";

static void put_text(FILE *out, const char *text)
{
    putc(',', out);
    csv_write_text(out, text ? text : "");
}

static void put_unless_zero(FILE *out, unsigned number)
{
    fprintf(out, ",%.0u", number);
}

static void put_object(FILE *out, const struct finding_object *object)
{
    AUTO_FREE char *allocated_at = location_describe(&object->allocated_at);
    put_text(out, object->name);
    put_text(out, object_kind_labels[object->kind].key);
    put_text(out, object->type);
    put_text(out, allocated_at);
}

static void put_access(FILE *out, const struct finding_access *access, const char *cost_unit)
{
    fprintf(out, ",%u", access->offset);
    put_unless_zero(out, access->size);
    put_text(out, access->variable);
    put_text(out, access->field);
    fprintf(out, ",%d,%d,%d,", access->reads, access->writes, access->atomic);
    for (size_t i = 0; i < access->thread_count; i++)
        fprintf(out, "%s%d", i ? " " : "", access->threads[i].tid);
    put_text(out, access->thread_summary);
    fprintf(out, ",%" PRIu64 ",%" PRIu64, access->samples, access->cost);
    put_text(out, cost_unit);
    fprintf(out, ",%.8g", access->cost_percent);
    put_text(out, access->code.function);
    put_text(out, access->code.file);
    put_unless_zero(out, access->code.line);
    put_text(out, access->code.binary);
}

void findings_print_csv(FILE *out, const struct explanation *explanation)
{
    fputs(header, out);
    for (size_t i = 0; i < explanation->finding_count; i++) {
        const struct finding *finding = &explanation->findings[i];
        for (size_t j = 0; j < finding->access_count; j++) {
            fprintf(out, "%zu,%s", i + 1, verdict_labels[finding->verdict].key);
            put_object(out, &finding->object);
            put_access(out, &finding->accesses[j], explanation->cost_unit);
            put_text(out, finding->advice.text);
            fprintf(out, ",%.8g\n", j ? 0 : finding->wait_percent);
        }
    }
}
