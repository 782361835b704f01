#include "findings/schema.h"

#include "findings/account/account.h"
#include "findings/location.h"

#define AT(owner, name) offsetof(struct owner, name), sizeof(((struct owner *)0)->name)
#define LIST(owner, name, count, item) \
    MEMBER_LIST, offsetof(struct owner, name), .inner = (item), .count_offset = offsetof(struct owner, count)
#define GAIN(owner, range, part) \
    MEMBER_GAIN, AT(owner, range.part), .count_offset = offsetof(struct owner, range.known)
#define LABELS(table) .labels = (table), .label_count = ARRAY_SIZE(table)
#define ITEM(type, members) \
    (&(const struct schema_member){ "", MEMBER_OBJECT, 0, sizeof(struct type), .inner = (members) })

static json_t *derive_place(const void *value)
{
    AUTO_FREE char *place = location_describe(value);
    return place ? json_string(place) : json_null();
}

static json_t *derive_tids(const void *value)
{
    const struct finding_access *access = value;
    json_t *tids = json_array();
    for (size_t i = 0; i < access->thread_count; i++)
        json_array_append_new(tids, json_integer(access->threads[i].tid));
    return tids;
}

static const struct schema_member text_item = { "", MEMBER_TEXT, 0, sizeof(char *), REQUIRED };
static const struct schema_member id_item = { "", MEMBER_ID, 0, sizeof(int32_t) };
static const struct schema_member percent_item = { "", MEMBER_PERCENT, 0, sizeof(double), REQUIRED };

static const struct schema_member location_members[] = {
    { "function", MEMBER_TEXT, AT(location, function) },
    { "file", MEMBER_TEXT, AT(location, file) },
    { "line", MEMBER_UNSIGNED, AT(location, line), ZERO_IS_NULL },
    { "binary", MEMBER_TEXT, AT(location, binary) },
    { "binary_offset", MEMBER_ADDRESS, AT(location, offset), ZERO_IS_NULL },
    { "inferred_line", MEMBER_FLAG, AT(location, inferred), ONLY_IF_SET },
    { 0 },
};

static const struct schema_member stack_members[] = {
    { "samples", MEMBER_UNSIGNED, AT(finding_stack, samples) },
    { "cost", MEMBER_UNSIGNED, AT(finding_stack, cost) },
    { "cost_percent", MEMBER_PERCENT, AT(finding_stack, cost_percent) },
    { "caller", MEMBER_UNSIGNED, AT(finding_stack, caller) },
    { "frames", LIST(finding_stack, frames, frame_count, ITEM(location, location_members)) },
    { 0 },
};

static const struct schema_member thread_members[] = {
    { "pid", MEMBER_ID, AT(finding_thread, pid) },
    { "tid", MEMBER_ID, AT(finding_thread, tid) },
    { "name", MEMBER_TEXT, AT(finding_thread, name) },
    { 0 },
};

static const struct schema_member access_members[] = {
    { "offset", MEMBER_UNSIGNED, AT(finding_access, offset), REQUIRED },
    { "size", MEMBER_UNSIGNED, AT(finding_access, size), ZERO_IS_NULL },
    { "reads", MEMBER_FLAG, AT(finding_access, reads), REQUIRED },
    { "writes", MEMBER_FLAG, AT(finding_access, writes), REQUIRED },
    { "atomic", MEMBER_FLAG, AT(finding_access, atomic) },
    { "sharing", MEMBER_LABEL, AT(finding_access, sharing), LABELS(verdict_labels),
      .fallback = VERDICT_UNKNOWN },
    { "variable", MEMBER_TEXT, AT(finding_access, variable) },
    { "field", MEMBER_TEXT, AT(finding_access, field) },
    { "label", MEMBER_TEXT, AT(finding_access, label) },
    { "samples", MEMBER_UNSIGNED, AT(finding_access, samples) },
    { "cost", MEMBER_UNSIGNED, AT(finding_access, cost) },
    { "cost_percent", MEMBER_PERCENT, AT(finding_access, cost_percent), REQUIRED },
    { "", MEMBER_INLINE, AT(finding_access, code), .inner = location_members },
    { "tids", MEMBER_DERIVED, .derive = derive_tids },
    { "thread_summary", MEMBER_TEXT, AT(finding_access, thread_summary), REQUIRED },
    { "threads", LIST(finding_access, threads, thread_count, ITEM(finding_thread, thread_members)),
      .flags = REQUIRED },
    { "stacks", LIST(finding_access, stacks, stack_count, ITEM(finding_stack, stack_members)) },
    { 0 },
};

static const struct schema_member object_members[] = {
    { "name", MEMBER_TEXT, AT(finding_object, name) },
    { "kind", MEMBER_LABEL, AT(finding_object, kind), LABELS(object_kind_labels) },
    { "type", MEMBER_TEXT, AT(finding_object, type) },
    { "size", MEMBER_UNSIGNED, AT(finding_object, size), ZERO_IS_NULL },
    { "mapping", MEMBER_TEXT, AT(finding_object, mapping) },
    { "title", MEMBER_TEXT, AT(finding_object, title), REQUIRED },
    { "whole", MEMBER_FLAG, AT(finding_object, is_whole), ONLY_IF_SET },
    { "allocated_at", MEMBER_DERIVED, AT(finding_object, allocated_at), .derive = derive_place },
    { "allocation", MEMBER_OBJECT, AT(finding_object, allocated_at), ZERO_IS_NULL, location_members },
    { "declaration", MEMBER_OBJECT, AT(finding_object, declared_at), ZERO_IS_NULL, location_members },
    { 0 },
};

static const struct schema_member range_members[] = {
    { "offset", MEMBER_UNSIGNED, AT(source_range, offset) },
    { "length", MEMBER_UNSIGNED, AT(source_range, length) },
    { "line", MEMBER_UNSIGNED, AT(source_range, line) },
    { "column", MEMBER_UNSIGNED, AT(source_range, column) },
    { "end_line", MEMBER_UNSIGNED, AT(source_range, end_line) },
    { "end_column", MEMBER_UNSIGNED, AT(source_range, end_column) },
    { 0 },
};

static const struct schema_member edit_members[] = {
    { "kind", MEMBER_TEXT, AT(finding_edit, kind), REQUIRED },
    { "name", MEMBER_TEXT, AT(finding_edit, name) },
    { "file", MEMBER_TEXT, AT(finding_edit, file) },
    { "line", MEMBER_UNSIGNED, AT(finding_edit, line), ZERO_IS_NULL },
    { "insert", MEMBER_TEXT, AT(finding_edit, insert) },
    { "operation", MEMBER_TEXT, AT(finding_edit, operation) },
    { "range", MEMBER_OBJECT, AT(finding_edit, range), ZERO_IS_NULL, range_members },
    { "text", MEMBER_TEXT, AT(finding_edit, text), HAS_LINES },
    { "file_hash", MEMBER_ADDRESS, AT(finding_edit, file_hash), ZERO_IS_NULL },
    { 0 },
};

static const struct schema_member fix_members[] = {
    { "pattern", MEMBER_TEXT, AT(finding_advice, pattern) },
    { "edits", LIST(finding_advice, edits, edit_count, ITEM(finding_edit, edit_members)) },
    { "left_out", MEMBER_TEXT, AT(finding_advice, left_out) },
    { "more", MEMBER_TEXT, AT(finding_advice, more) },
    { 0 },
};

static const struct schema_member field_members[] = {
    { "name", MEMBER_TEXT, AT(layout_field, name) },
    { "type", MEMBER_TEXT, AT(layout_field, type) },
    { "offset", MEMBER_UNSIGNED, AT(layout_field, offset) },
    { "size", MEMBER_UNSIGNED, AT(layout_field, size) },
    { "readers", MEMBER_TEXT, AT(layout_field, readers) },
    { "writers", MEMBER_TEXT, AT(layout_field, writers) },
    { "elided", MEMBER_FLAG, AT(layout_field, elided) },
    { 0 },
};

static const struct schema_member layout_members[] = {
    { "name", MEMBER_TEXT, AT(finding_layout, name), REQUIRED },
    { "size", MEMBER_UNSIGNED, AT(finding_layout, size) },
    { "start", MEMBER_UNSIGNED, AT(finding_layout, start) },
    { "fields", LIST(finding_layout, fields, field_count, ITEM(layout_field, field_members)) },
    { 0 },
};

static const struct schema_member pair_members[] = {
    { "cpus", MEMBER_ARRAY, AT(cpu_pair, cpus), REQUIRED, &id_item },
    { "nodes", MEMBER_ARRAY, AT(cpu_pair, nodes), REQUIRED, &id_item },
    { "count", MEMBER_UNSIGNED, AT(cpu_pair, count) },
    { 0 },
};

static const struct schema_member party_members[] = {
    { "percent", MEMBER_PERCENT, AT(lock_party, percent), REQUIRED },
    { "caller", MEMBER_UNSIGNED, AT(lock_party, caller) },
    { "sightings", MEMBER_UNSIGNED, AT(lock_party, sightings), ZERO_IS_NULL },
    { "preempted", MEMBER_FLAG, AT(lock_party, preempted) },
    { "asleep", MEMBER_FLAG, AT(lock_party, asleep) },
    { "inferred", MEMBER_FLAG, AT(lock_party, inferred) },
    { "", MEMBER_INLINE, AT(lock_party, code), .inner = location_members },
    { "thread_summary", MEMBER_TEXT, AT(lock_party, thread_summary), REQUIRED },
    { "threads", LIST(lock_party, threads, thread_count, ITEM(finding_thread, thread_members)) },
    { "frames", LIST(lock_party, frames, frame_count, ITEM(location, location_members)) },
    { 0 },
};

static const struct schema_member lock_members[] = {
    { "cause", MEMBER_LABEL, AT(finding_lock, cause), REQUIRED, LABELS(lock_cause_labels) },
    { "wait_ns", MEMBER_UNSIGNED, AT(finding_lock, wait) },
    { "waits", MEMBER_UNSIGNED, AT(finding_lock, waits), ZERO_IS_NULL },
    { "kind", MEMBER_TEXT, AT(finding_lock, kind) },
    { "waiter", MEMBER_TEXT, AT(finding_lock, waiter) },
    { "inferred_wait_percent", MEMBER_PERCENT, AT(finding_lock, inferred_wait_percent) },
    { "slow_path_percent", MEMBER_PERCENT, AT(finding_lock, slow_path_percent) },
    { "inferred_slow_path_percent", MEMBER_PERCENT, AT(finding_lock, inferred_slow_path_percent) },
    { "waiters", LIST(finding_lock, waiters.items, waiters.count, ITEM(lock_party, party_members)) },
    { "holders", LIST(finding_lock, holders.items, holders.count, ITEM(lock_party, party_members)) },
    { "timeline", MEMBER_ARRAY, AT(finding_lock, timeline), .inner = &percent_item },
    { 0 },
};

static const struct schema_member burst_members[] = {
    { "from_seconds", MEMBER_SECONDS, AT(finding_burst, from), REQUIRED },
    { "to_seconds", MEMBER_SECONDS, AT(finding_burst, to), REQUIRED },
    { "from_unix_ms", MEMBER_UNSIGNED, AT(finding_burst, from_unix_ms), ZERO_IS_NULL },
    { "to_unix_ms", MEMBER_UNSIGNED, AT(finding_burst, to_unix_ms), ZERO_IS_NULL },
    { "cost_percent", MEMBER_PERCENT, AT(finding_burst, cost_percent), REQUIRED },
    { "wait_percent", MEMBER_PERCENT, AT(finding_burst, wait_percent) },
    { 0 },
};

const struct schema_member finding_members[] = {
    { "verdict", MEMBER_LABEL, AT(finding, verdict), REQUIRED, LABELS(verdict_labels) },
    { "cost_percent", MEMBER_PERCENT, AT(finding, cost_percent), REQUIRED },
    { "inferred_percent", MEMBER_PERCENT, AT(finding, inferred_percent) },
    { "gain_percent", GAIN(finding, gain, percent) },
    { "gain_low", GAIN(finding, gain, low) },
    { "gain_high", GAIN(finding, gain, high) },
    { "gain_equal_work", MEMBER_FLAG, AT(finding, equal_work) },
    { "gain_group", MEMBER_UNSIGNED, AT(finding, gain_group), ZERO_IS_NULL },
    { "wait_percent", MEMBER_PERCENT, AT(finding, wait_percent) },
    { "false_share", MEMBER_PERCENT, AT(finding, false_share) },
    { "samples", MEMBER_UNSIGNED, AT(finding, samples) },
    { "cost", MEMBER_UNSIGNED, AT(finding, cost) },
    { "snoops", MEMBER_UNSIGNED, AT(finding, snoops) },
    { "remote_snoops", MEMBER_UNSIGNED, AT(finding, remote_snoops) },
    { "watched", MEMBER_FLAG, AT(finding, watched) },
    { "moves_per_second", MEMBER_UNSIGNED, AT(finding, moves_per_second), ZERO_IS_NULL },
    { "moves_at_least", MEMBER_FLAG, AT(finding, moves_are_least) },
    { "store_percent", MEMBER_PERCENT, AT(finding, store_percent) },
    { "stores_alone", MEMBER_FLAG, AT(finding, stores_alone) },
    { "address", MEMBER_ADDRESS, AT(finding, address), ZERO_IS_NULL },
    { "line_count", MEMBER_UNSIGNED, AT(finding, line_count) },
    { "line_count_estimated", MEMBER_FLAG, AT(finding, lines_estimated) },
    { "adjacent", MEMBER_FLAG, AT(finding, adjacent) },
    { "beside_program", MEMBER_FLAG, AT(finding, beside_program) },
    { "one_core", MEMBER_FLAG, AT(finding, one_core) },
    { "process_count", MEMBER_UNSIGNED, AT(finding, process_count) },
    { "object", MEMBER_OBJECT, AT(finding, object), REQUIRED, object_members },
    { "advice", MEMBER_TEXT, AT(finding, advice.text), REQUIRED },
    { "fix", MEMBER_OBJECT, AT(finding, advice), .inner = fix_members },
    { "accesses", LIST(finding, accesses, access_count, ITEM(finding_access, access_members)),
      .flags = REQUIRED },
    { "lock", MEMBER_OBJECT, AT(finding, lock), ZERO_IS_NULL, lock_members },
    { "layout", MEMBER_OBJECT, AT(finding, layout), ZERO_IS_NULL, layout_members },
    { "timeline", MEMBER_ARRAY, AT(finding, timeline), .inner = &percent_item },
    { "bursts", LIST(finding, bursts, burst_count, ITEM(finding_burst, burst_members)) },
    { "cpu_pairs", LIST(finding, cpu_pairs, cpu_pair_count, ITEM(cpu_pair, pair_members)) },
    { 0 },
};

static const struct schema_member hot_code_members[] = {
    { "samples", MEMBER_UNSIGNED, AT(hot_code, samples) },
    { "cost_percent", MEMBER_PERCENT, AT(hot_code, cost_percent), REQUIRED },
    { "", MEMBER_INLINE, AT(hot_code, code), .inner = location_members },
    { 0 },
};

static const struct schema_member slower_members[] = {
    { "function", MEMBER_TEXT, AT(slower_function, function), REQUIRED },
    { "binary", MEMBER_TEXT, AT(slower_function, binary) },
    { "percent", GAIN(slower_function, gain, percent), .flags = REQUIRED },
    { "low", GAIN(slower_function, gain, low) },
    { "high", GAIN(slower_function, gain, high) },
    { 0 },
};

static const struct schema_member gain_members[] = {
    { "percent", GAIN(run_gain, whole, percent) },
    { "low", GAIN(run_gain, whole, low) },
    { "high", GAIN(run_gain, whole, high) },
    { "explained_percent", GAIN(run_gain, explained, percent) },
    { "pairs", MEMBER_UNSIGNED, AT(run_gain, pairs) },
    { "unexplained", LIST(run_gain, unexplained, unexplained_count, ITEM(slower_function, slower_members)) },
    { 0 },
};

static const struct schema_member account_place_members[] = {
    { "seconds", MEMBER_SECONDS, AT(account_place, time), ZERO_IS_NULL },
    { "call", MEMBER_TEXT, AT(account_place, call) },
    { "", MEMBER_INLINE, AT(account_place, code), .inner = location_members },
    { 0 },
};

static const struct schema_member account_members[] = {
    { "state", MEMBER_LABEL, AT(account_row, state), REQUIRED, LABELS(account_state_labels) },
    { "kind", MEMBER_LABEL, AT(account_row, kind), REQUIRED, LABELS(account_kind_labels) },
    { "seconds", MEMBER_SECONDS, AT(account_row, time), REQUIRED },
    { "code", LIST(account_row, places, place_count, ITEM(account_place, account_place_members)) },
    { 0 },
};

static const struct schema_member left_out_members[] = {
    { "too_cheap", MEMBER_UNSIGNED, AT(explanation, too_cheap) },
    { "too_few_samples", MEMBER_UNSIGNED, AT(explanation, too_few_samples) },
    { "past_top", MEMBER_UNSIGNED, AT(explanation, past_top) },
    { 0 },
};

const struct schema_member explanation_members[] = {
    { "source", MEMBER_TEXT, AT(explanation, source) },
    { "command", MEMBER_TEXT, AT(explanation, command) },
    { "sampler", MEMBER_TEXT, AT(explanation, sampler), REQUIRED },
    { "samples", MEMBER_UNSIGNED, AT(explanation, samples), REQUIRED },
    { "cost", MEMBER_UNSIGNED, AT(explanation, cost) },
    { "effective_samples", MEMBER_UNSIGNED, AT(explanation, effective_samples), ZERO_IS_NULL },
    { "cost_unit", MEMBER_TEXT, AT(explanation, cost_unit), REQUIRED },
    { "cost_name", MEMBER_TEXT, AT(explanation, cost_words), REQUIRED },
    { "snoop_name", MEMBER_TEXT, AT(explanation, snoop_words) },
    { "line_size", MEMBER_UNSIGNED, AT(explanation, line_size), REQUIRED },
    { "start_ns", MEMBER_UNSIGNED, AT(explanation, start) },
    { "duration_ns", MEMBER_UNSIGNED, AT(explanation, duration), ZERO_IS_NULL },
    { "active_ns", MEMBER_UNSIGNED, AT(explanation, active_time), ZERO_IS_NULL },
    { "lock_wait_ns", MEMBER_UNSIGNED, AT(explanation, lock_wait) },
    { "thread_count", MEMBER_UNSIGNED, AT(explanation, thread_count) },
    { "cpu_count", MEMBER_UNSIGNED, AT(explanation, cpu_count), ZERO_IS_NULL },
    { "origins", MEMBER_TALLY, AT(explanation, origins), LABELS(origin_labels) },
    { "account", LIST(explanation, account.rows, account.row_count, ITEM(account_row, account_members)) },
    { "kernel_examined_percent", MEMBER_PERCENT, AT(explanation, account.kernel_examined_percent) },
    { "user_only", MEMBER_FLAG, AT(explanation, user_only) },
    { "blindness", MEMBER_LABEL, AT(explanation, blindness), ZERO_IS_NULL, LABELS(blindness_labels) },
    { "blindness_reason", MEMBER_TEXT, AT(explanation, blindness_reason) },
    { "undecoded", LIST(explanation, undecoded.items, undecoded.count, ITEM(hot_code, hot_code_members)) },
    { "unexplained_atomics",
      LIST(explanation, atomics.items, atomics.count, ITEM(hot_code, hot_code_members)) },
    { "gain", MEMBER_OBJECT, AT(explanation, gain), ZERO_IS_NULL, gain_members },
    { "gain_reason", MEMBER_TEXT, AT(explanation, gain_reason) },
    { "min_percent", MEMBER_PERCENT, AT(explanation, min_percent) },
    { "left_out", MEMBER_OBJECT, .inner = left_out_members },
    { "notes", LIST(explanation, notes, note_count, &text_item) },
    { "findings", LIST(explanation, findings, finding_count, ITEM(finding, finding_members)),
      .flags = REQUIRED },
    { 0 },
};
