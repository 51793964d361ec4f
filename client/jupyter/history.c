#include "client/jupyter/history.h"

#include <fnmatch.h>
#include <search.h>
#include <string.h>

#include "client/response.h"
#include "common/alloc.h"
#include "common/log.h"
#include "protocol/json_write.h"

/* Past this the oldest cells are forgotten. */
#define MAX_HISTORY_BYTES (32 * MIB)

/* Jupyter's number for the only session that there is here. */
#define SESSION_NUMBER 1

struct past_cell {
	TAILQ_ENTRY(past_cell) entry;
	int64_t count;
	char *code, *result;
};

static size_t
size_of(const struct past_cell *cell)
{
	return sizeof(*cell) + strlen(cell->code) + strlen(cell->result ?: "");
}

static void
forget_down_to(struct history *history, size_t bytes)
{
	for (struct past_cell *cell, *next = TAILQ_FIRST(&history->cells);
	     (cell = next) && history->bytes > bytes;) {
		next = TAILQ_NEXT(cell, entry);
		history->bytes -= size_of(cell);
		TAILQ_REMOVE(&history->cells, cell, entry);
		free(cell->code);
		free(cell->result);
		free(cell);
	}
}

void
history_add(struct history *history, int64_t count, const struct json *code)
{
	struct past_cell *cell = xcalloc(1, sizeof(*cell));

	*cell = (struct past_cell){.count = count, .code = xstrdup(json_string(code))};
	forget_down_to(history, MAX_HISTORY_BYTES);
	history->bytes += size_of(cell);
	TAILQ_INSERT_TAIL(&history->cells, cell, entry);
}

void
history_note_result(struct history *history, const struct json *text)
{
	struct past_cell *cell = TAILQ_LAST(&history->cells, past_cells);

	if (!cell || !json_string(text))
		return;
	history->bytes -= size_of(cell);
	replace_string(&cell->result, xstrdup(json_string(text)));
	history->bytes += size_of(cell);
}

static bool
is_wanted(const struct past_cell *cell, const struct json *content)
{
	const struct json *access = json_get(content, "hist_access_type");
	int64_t session = json_integer(json_get(content, "session"), 0);
	int64_t stop = json_integer(json_get(content, "stop"), 0);

	if (json_equals(access, "search"))
		return fnmatch(json_string(json_get(content, "pattern")) ?: "*", cell->code,
		               FNM_NOESCAPE) == 0;
	if (!json_equals(access, "range"))
		return json_equals(access, "tail");
	return (session == 0 || session == SESSION_NUMBER) &&
	       cell->count >= json_integer(json_get(content, "start"), 0) &&
	       (stop <= 0 || cell->count < stop);
}

static int
compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

static bool
is_first_seen(void **seen, const char *code)
{
	const char **found = tsearch(code, seen, compare_texts);

	if (!found)
		fatal("out of memory");
	return *found == code;
}

static void
keep_key(void *key UNUSED)
{
}

static void
put_cell(struct buf *out, const struct past_cell *cell, bool with_result)
{
	json_open(out, NULL, '[');
	json_put_integer(out, NULL, SESSION_NUMBER);
	json_put_integer(out, NULL, cell->count);
	if (with_result)
		json_open(out, NULL, '[');
	json_put_string(out, NULL, cell->code);
	if (with_result) {
		json_put_string(out, NULL, cell->result);
		json_close(out, ']');
	}
	json_close(out, ']');
}

void
history_put(const struct history *history, const struct json *content, struct buf *out)
{
	bool is_range = json_equals(json_get(content, "hist_access_type"), "range");
	bool is_unique = json_bool(json_get(content, "unique"), false);
	int64_t most = is_range ? INT64_MAX : json_integer(json_get(content, "n"), INT64_MAX);
	const struct past_cell *cell, **chosen = NULL;
	int64_t count = 0;
	void *seen = NULL;

	TAILQ_FOREACH_REVERSE(cell, &history->cells, past_cells, entry)
	{
		if (count >= most)
			break;
		if (!is_wanted(cell, content) || (is_unique && !is_first_seen(&seen, cell->code)))
			continue;
		chosen = xreallocarray(chosen, count + 1, sizeof(struct past_cell *));
		chosen[count++] = cell;
	}
	json_open(out, "history", '[');
	while (count-- > 0)
		put_cell(out, chosen[count], json_bool(json_get(content, "output"), false));
	json_close(out, ']');
	tdestroy(seen, keep_key);
	free(chosen);
}

void
history_free(struct history *history)
{
	forget_down_to(history, 0);
}
