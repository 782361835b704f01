/* PEBS and IBS name the exact instruction, but the kernel takes the call chain at the interrupt, some
 * instructions later. By then the sampled function may have returned, called another or entered the kernel.
 */
#pragma once

#include "decode/decoder.h"

/* What each worker has learnt about the code. They are the trace's decoder_state. */
struct skids;
struct skids *skids_new(unsigned jobs);
void skids_free(struct skids *skids, unsigned jobs);

/* Rewrites the chain of the worker's latest access as that of its instruction: itself, then its callers. */
void skid_mend_chain(struct decode_worker *worker, struct access *access);
