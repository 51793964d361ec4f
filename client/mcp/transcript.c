#include "client/mcp/transcript.h"

#include <string.h>

#include "client/render.h"
#include "common/utf8.h"

/* After this many, the terminal's output is cleaned as that of pipes is. */
#define MAX_EMULATOR_FAILURES 8

/* A last line that is longer is taken as it stands. */
#define MAX_LINE_BYTES (64 * KIB)
#define SEARCHED_BYTES (64 * KIB)

void
transcript_init(struct transcript *transcript, size_t max_chars, bool is_terminal)
{
	*transcript = (struct transcript){.is_emulated = is_terminal};
	capture_init(&transcript->settled, max_chars, TRUNCATE_MIDDLE);
}

void
transcript_free(struct transcript *transcript)
{
	emulator_close(&transcript->emulator);
	capture_clear(&transcript->settled);
	buf_free(&transcript->line);
	buf_free(&transcript->recent);
	buf_free(&transcript->typed);
}

/* Empties `text`. */
static void
settle(struct transcript *transcript, struct buf *text)
{
	struct buf scratch = {0};
	size_t len = text->len;
	const char *valid = utf8_repair(buf_string(text), &len, &scratch);

	capture_add(&transcript->settled, valid, len);
	buf_clear(text);
	buf_free(&scratch);
}

static void
settle_line(struct transcript *transcript, size_t len)
{
	struct buf plain = {0};

	render_bytes(&plain, buf_string(&transcript->line), len);
	buf_consume(&transcript->line, len);
	settle(transcript, &plain);
	buf_free(&plain);
}

static void
add_plain(struct transcript *transcript, const char *output, size_t len)
{
	struct buf *line = &transcript->line;
	const char *newline = memrchr(output, '\n', len);

	buf_add(line, output, len);
	transcript->is_in_line = output[len - 1] != '\n';
	if (newline)
		settle_line(transcript, line->len - (size_t)(output + len - newline - 1));
	if (line->len <= MAX_LINE_BYTES)
		return;

	/* Drop a progress bar's old states, but for one in case the newest is blank. */
	const char *newest = memrchr(line->data, '\r', line->len);
	const char *older = newest ? memrchr(line->data, '\r', newest - line->data) : NULL;

	buf_consume(line, older ? (size_t)(older - line->data) : 0);
	if (line->len > MAX_LINE_BYTES)
		settle_line(transcript, line->len);
}

static bool
add_emulated(struct transcript *transcript, const char *output, size_t len)
{
	struct emulator *emulator = &transcript->emulator;

	if (emulator_write(emulator, output, len)) {
		settle(transcript, &emulator->scrolled);
		transcript->is_in_line = emulator->flags & SCREEN_IS_IN_LINE;
		return true;
	}
	settle(transcript, &emulator->view);
	transcript->is_emulated = ++transcript->failures < MAX_EMULATOR_FAILURES;
	return false;
}

void
transcript_add(struct transcript *transcript, const char *output, size_t len)
{
	struct buf *recent = &transcript->recent;

	/* Enough is dropped at once that the echo goes with it. */
	if (recent->len > SEARCHED_BYTES + SEARCHED_BYTES / 4) {
		buf_free(&transcript->typed);
		buf_consume(recent, recent->len - SEARCHED_BYTES);
	}
	buf_add(recent, output, len);
	while (len > 0) {
		size_t piece = MIN(len, utf8_offset(output, len, SCREEN_MAX_REQUEST_BYTES / 4));

		if (!transcript->is_emulated || !add_emulated(transcript, output, piece))
			add_plain(transcript, output, piece);
		if (transcript->is_emulated && transcript->line.len > 0)
			settle_line(transcript, transcript->line.len);
		output += piece;
		len -= piece;
	}
}

void
transcript_end(struct transcript *transcript)
{
	settle(transcript, &transcript->emulator.view);
	emulator_close(&transcript->emulator);
	buf_free(&transcript->recent);
}

bool
transcript_may_prompt(const struct transcript *transcript)
{
	return transcript->is_in_line || transcript->emulator.flags & SCREEN_IS_FULL;
}

bool
transcript_has_news(const struct transcript *transcript)
{
	return transcript->recent.len > 0;
}

/* Gives the first line in which `wanted` begins, at or after `*from`, and moves that past it. */
static const char *
take_line_with(struct buf *text, size_t *from, const char *wanted)
{
	const char *start = buf_string(text) + *from, *end = buf_string(text) + text->len;
	const char *found = memmem(start, end - start, wanted, strlen(wanted));

	if (!found)
		return NULL;

	const char *before = memrchr(start, '\n', found - start),
	           *after = memchr(found, '\n', end - found);

	*from = after ? (size_t)(after + 1 - buf_string(text)) : text->len;
	return before ? before + 1 : start;
}

/* A line editor redraws what it echoes, so lines are counted, and not compared. */
static size_t
skip_echo(struct buf *typed, struct buf *output, const char *wanted)
{
	size_t in_typed = 0, in_output = 0;

	for (const char *line;
	     in_typed < typed->len && (line = take_line_with(typed, &in_typed, wanted));)
		if (strcspn(line, "\n") > strcspn(wanted, "\n"))
			take_line_with(output, &in_output, wanted);
	return in_output;
}

bool
transcript_has(struct transcript *transcript, const char *wanted)
{
	const struct buf *recent = &transcript->recent, *view = &transcript->emulator.view;
	struct buf plain = {0};
	size_t from = 0;

	if (recent->len == 0)
		return false;
	render_bytes(&plain, recent->data, recent->len);
	if (transcript->emulator.flags & SCREEN_IS_FULL)
		buf_add(&plain, view->data, view->len);
	else
		from = skip_echo(&transcript->typed, &plain, wanted);

	bool found = take_line_with(&plain, &from, wanted);

	buf_free(&plain);
	return found;
}

bool
transcript_has_settled(struct transcript *transcript, const char *wanted)
{
	struct buf text = {0};

	if (transcript->typed.len == 0)
		capture_render(&transcript->settled, &text);
	bool found = memmem(buf_string(&text), text.len, wanted, strlen(wanted));

	buf_free(&text);
	return found;
}

void
transcript_reset_search(struct transcript *transcript)
{
	buf_clear(&transcript->recent);
	buf_free(&transcript->typed);
}

void
transcript_expect_echo(struct transcript *transcript, const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		buf_add(&transcript->typed, text[i] == '\r' ? "\n" : text + i, 1);
	buf_add_char(&transcript->typed, '\n');
}

bool
transcript_take(struct transcript *transcript, struct buf *out, struct buf *notes)
{
	settle(transcript, &transcript->emulator.view);
	settle_line(transcript, transcript->line.len);

	bool was_cut = capture_omitted(&transcript->settled) > 0;

	capture_render(&transcript->settled, out);
	capture_clear(&transcript->settled);
	transcript_reset_search(transcript);
	transcript->emulator.was_read = true;
	if (transcript->failures > transcript->failures_told)
		buf_printf(notes,
		           "[the terminal's emulator failed, so %s only stripped of escape "
		           "sequences; if the output was binary, send it to a file]\n",
		           transcript->is_emulated ? "its screen was reset, and some output is"
		                                   : "output is from now on");
	transcript->failures_told = transcript->failures;
	return was_cut;
}
