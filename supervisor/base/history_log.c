#include "supervisor/base/history_log.h"

#include <string.h>

#include "common/alloc.h"
#include "protocol/errors.h"
#include "protocol/json_write.h"

/* A cell that is larger has a block to itself. */
#define BLOCK_BYTES (64 * KIB)

/* A larger cell is mostly code. Parsing it to strip its outputs would stall the loop for little. */
#define MAX_STRIPPED_BYTES (4 * MIB)

struct history_block {
	size_t references;
	size_t cells;
	struct buf lines; /* each ends in a newline */
};

static struct history_block *
block_new(void)
{
	struct history_block *block = xcalloc(1, sizeof(*block));

	block->references = 1;
	return block;
}

static void
block_release(struct history_block *block)
{
	if (--block->references > 0)
		return;
	buf_free(&block->lines);
	free(block);
}

static void
block_add(struct history_block *block, const char *line, size_t len)
{
	buf_add(&block->lines, line, len);
	buf_add_char(&block->lines, '\n');
	block->cells++;
}

/* The length of the first line, without its newline. */
static size_t
line_length(const char *text, size_t len)
{
	const char *end = memchr(text, '\n', len);

	return end ? (size_t)(end - text) : len;
}

/* Exchanges a reference to a shared block for a copy of the block. */
static struct history_block *
block_unshare(struct history_block *block)
{
	struct history_block *copy = block_new();

	buf_add(&copy->lines, block->lines.data, block->lines.len);
	copy->cells = block->cells;
	block_release(block);
	return copy;
}

static void
append(struct history_log *log, const char *line, size_t len)
{
	if (log->count == 0 || log->blocks[log->count - 1]->lines.len + len + 1 >= BLOCK_BYTES) {
		log->blocks =
		    xreallocarray(log->blocks, log->count + 1, sizeof(struct history_block *));
		log->blocks[log->count++] = block_new();
	}
	struct history_block **last = &log->blocks[log->count - 1];

	if ((*last)->references > 1)
		*last = block_unshare(*last);
	block_add(*last, line, len);
	log->bytes += len + 1;
}

struct json *
history_log_parse(const char *line, size_t len)
{
	static const char *const rich[] = {"displays", "result_data", NULL};
	static const struct json_rules rules = {.opaque = rich, .lax_opaque = true};
	struct buf why = {0};
	struct json *cell = json_parse(line, len, &rules, &why);

	buf_free(&why);
	return cell;
}

static void
put_outputs_error(struct buf *out)
{
	struct buf message = {0};

	buf_printf(&message, "the history keeps outputs for its newest %zu MiB",
	           (size_t)(HISTORY_OUTPUT_BYTES / MIB));
	json_open(out, "outputs_error", '{');
	error_put(out, ERROR_LIMIT, message.data, message.len);
	json_close(out, '}');
	buf_free(&message);
}

/* What remains is the cell's `run`, its `code`, and its `error` without the traceback. */
static void
put_stripped_cell(struct buf *out, const struct json *cell, const struct buf *outputs_error)
{
	const struct json *error = json_get(cell, "error");
	bool had_outputs = false;

	json_open(out, NULL, '{');
	JSON_FOREACH (member, cell) {
		if (member == json_get(cell, "run") || member == json_get(cell, "code"))
			json_put_member(out, member);
		else if (member != error)
			had_outputs = true;
	}
	if (had_outputs)
		json_put_raw(out, NULL, outputs_error->data, outputs_error->len);
	if (error) {
		json_open(out, "error", '{');
		JSON_FOREACH (member, error)
			if (member != json_get(error, "traceback"))
				json_put_member(out, member);
		json_close(out, '}');
	}
	json_close(out, '}');
}

/* A cell keeps outputs that are shorter than the error which would replace them. */
static void
add_stripped(struct history_block *block, const char *line, size_t len,
             const struct buf *outputs_error)
{
	struct buf stripped = {0};
	bool may_shrink = len > outputs_error->len && len <= MAX_STRIPPED_BYTES;
	struct json *cell = may_shrink ? history_log_parse(line, len) : NULL;

	if (cell)
		put_stripped_cell(&stripped, cell, outputs_error);
	if (cell && stripped.len < len)
		block_add(block, stripped.data, stripped.len);
	else
		block_add(block, line, len);
	json_free(cell);
	buf_free(&stripped);
}

/* Replaces the oldest block that has outputs. Returns the size that the block had. */
static size_t
strip_block(struct history_log *log)
{
	struct history_block *old = log->blocks[log->stripped_count], *new = block_new();
	size_t size = old->lines.len;
	struct buf outputs_error = {0};

	put_outputs_error(&outputs_error);
	for (size_t at = 0, len; at < size; at += len + 1) {
		len = line_length(old->lines.data + at, size - at);
		add_stripped(new, old->lines.data + at, len, &outputs_error);
	}
	log->blocks[log->stripped_count++] = new;
	log->stripped_bytes += new->lines.len;
	log->bytes -= size - new->lines.len;
	block_release(old);
	buf_free(&outputs_error);
	return size;
}

static void
forget_block(struct history_log *log)
{
	struct history_block *block = log->blocks[0];

	if (log->stripped_count > 0) {
		log->stripped_count--;
		log->stripped_bytes -= block->lines.len;
	}
	log->bytes -= block->lines.len;
	log->forgotten += (int64_t)block->cells;
	log->count--;
	for (size_t i = 0; i < log->count; i++)
		log->blocks[i] = log->blocks[i + 1];
	block_release(block);
}

void
history_log_add(struct history_log *log, const char *line, size_t len)
{
	append(log, line, len);
	/* A loaded history may be far over the limit. Strip it in steps, to keep the loop free.
	 */
	for (size_t done = 0; done < len + BLOCK_BYTES && log->stripped_count + 1 < log->count &&
	                      log->bytes - log->stripped_bytes > HISTORY_OUTPUT_BYTES;)
		done += strip_block(log);
	while (log->count > 0 && log->bytes > HISTORY_BYTES)
		forget_block(log);
}

void
history_log_share(struct history_log *copy, const struct history_log *log)
{
	*copy = *log;
	copy->blocks = xcalloc(log->count, sizeof(struct history_block *));
	for (size_t i = 0; i < log->count; i++) {
		copy->blocks[i] = log->blocks[i];
		copy->blocks[i]->references++;
	}
}

void
history_log_put(const struct history_log *log, struct buf *out, const char *key)
{
	json_open(out, key, '"');
	for (size_t i = 0; i < log->count; i++)
		json_add_escaped(out, log->blocks[i]->lines.data, log->blocks[i]->lines.len);
	json_close(out, '"');
}

void
history_log_load(struct history_log *log, const char *text, size_t len)
{
	history_log_free(log);
	for (size_t at = 0, line_len; at < len; at += line_len + 1) {
		line_len = line_length(text + at, len - at);
		append(log, text + at, line_len);
	}
}

static void
find_line(const struct history_log *log, struct history_cursor *cursor)
{
	cursor->line = NULL;
	cursor->len = 0;
	if (cursor->block == log->count)
		return;
	const struct buf *lines = &log->blocks[cursor->block]->lines;

	cursor->line = lines->data + cursor->offset;
	cursor->len = line_length(cursor->line, lines->len - cursor->offset);
}

struct history_cursor
history_log_seek(const struct history_log *log, int64_t number)
{
	struct history_cursor cursor = {.number = log->forgotten};

	while (cursor.block < log->count &&
	       cursor.number + (int64_t)log->blocks[cursor.block]->cells <= number)
		cursor.number += (int64_t)log->blocks[cursor.block++]->cells;
	find_line(log, &cursor);
	while (cursor.line && cursor.number < number)
		history_log_next(log, &cursor);
	return cursor;
}

void
history_log_next(const struct history_log *log, struct history_cursor *cursor)
{
	cursor->number++;
	cursor->offset += cursor->len + 1;
	if (cursor->offset == log->blocks[cursor->block]->lines.len) {
		cursor->block++;
		cursor->offset = 0;
	}
	find_line(log, cursor);
}

void
history_log_free(struct history_log *log)
{
	for (size_t i = 0; i < log->count; i++)
		block_release(log->blocks[i]);
	free(log->blocks);
	memset(log, 0, sizeof(*log));
}
