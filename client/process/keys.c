#include "client/process/keys.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "client/console.h"
#include "common/clock.h"

/* A terminal answers in order, so the answer to this question follows all the stale ones. */
#define ASK_STATUS "\033[5n"
#define END_OF_STATUS 'n'
#define SECONDS_TO_ANSWER 3

/* Editors ask the terminal for xterm's or kitty's way to report keys. */
static const char *const detach_keys[] = {"\034", "\033[27;5;92~", "\033[92;5u"};

void
keys_end_replay(struct key_filter *filter)
{
	filter->drops_answers = console_is_capable(OUT);
	filter->gives_up_at = clock_now() + SECONDS_TO_ANSWER;
	console_control(ASK_STATUS);
}

/* Whether the byte is part of an answer: a control sequence or string, as in ECMA-48. */
static bool
is_in_answer(struct key_filter *filter, char byte)
{
	enum key_state state = filter->state;

	if (byte == '\033')
		filter->state = KEYS_AFTER_ESCAPE;
	else if (state == KEYS_AFTER_ESCAPE && byte == '[')
		filter->state = KEYS_IN_SEQUENCE;
	else if (state == KEYS_AFTER_ESCAPE)
		filter->state = byte && strchr("]P_", byte) ? KEYS_IN_STRING : KEYS_PLAIN;
	else if (state == KEYS_IN_SEQUENCE ? byte >= '@' : byte == '\a')
		filter->state = KEYS_PLAIN;
	if (state == KEYS_IN_SEQUENCE && byte == END_OF_STATUS && filter->gives_up_at)
		filter->drops_answers = false;
	return state != KEYS_PLAIN || byte == '\033';
}

static void
drop_answers(struct key_filter *filter, struct buf *keys)
{
	size_t kept = 0;

	for (size_t i = 0; i < keys->len; i++)
		if (!filter->drops_answers || !is_in_answer(filter, keys->data[i]))
			keys->data[kept++] = keys->data[i];
	buf_truncate(keys, kept);
	if (filter->gives_up_at && clock_now() > filter->gives_up_at)
		filter->drops_answers = false;
}

void
keys_drop_last_answers(struct key_filter *filter)
{
	struct pollfd input = {STDIN_FILENO, POLLIN, 0};
	struct buf keys = {0};

	if (filter->drops_answers && !filter->gives_up_at)
		keys_end_replay(filter);
	/* By single bytes, so that what is typed after the last answer stays for the shell. */
	while (filter->drops_answers && poll(&input, 1, SECONDS_TO_ANSWER * 1000) > 0 &&
	       buf_read(&keys, STDIN_FILENO, 1) > 0) {
		drop_answers(filter, &keys);
		buf_clear(&keys);
	}
	buf_free(&keys);
}

bool
keys_filter(struct key_filter *filter, struct buf *keys)
{
	bool stays = true;

	for (size_t i = 0; filter->can_detach && i < COUNT_OF(detach_keys); i++) {
		const char *found =
		    memmem(buf_string(keys), keys->len, detach_keys[i], strlen(detach_keys[i]));

		if (found)
			buf_truncate(keys, found - keys->data);
		stays &= !found;
	}
	if (filter->drops_answers)
		drop_answers(filter, keys);
	return stays;
}
