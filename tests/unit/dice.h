/* Input for property tests. One seed gives the same input on every machine. */
#pragma once

#include <stdint.h>

#include "common/buf.h"

void dice_seed(unsigned seed);
size_t dice_below(size_t limit);

#define DICE_PICK(array) ((array)[dice_below(COUNT_OF(array))])

/* The size of the next chunk, from 1 to `left`: often a byte or two, sometimes everything. */
size_t dice_chunk(size_t left);

/* No surrogate, and often one that JSON escapes or at which UTF-8 changes size. */
uint32_t dice_code_point(void);

/* Valid UTF-8 with runs of ASCII, which have a fast path. */
void dice_text(struct buf *out, size_t chars);

/* Text with broken, overlong and unfinished characters in it. */
void dice_damaged_text(struct buf *out);

/* Changes, adds or drops a few bytes. */
void dice_mutate(struct buf *text);

/* A value, exactly as json_write.h would write it. */
void dice_json(struct buf *out, int depth);
