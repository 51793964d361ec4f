#include "client/process/keys.h"

#include <string.h>

#include "client/console.h"
#include "common/clock.h"

/* A terminal answers in order, so the answer to this question follows all the stale ones. */
#define ASK_STATUS "\033[5n"
#define STATUS "\033[0n"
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

static const char *
find(struct buf *keys, const char *sequence)
{
	return memmem(buf_string(keys), keys->len, sequence, strlen(sequence));
}

/* Every answer starts with an escape. */
static void
drop_answers(struct key_filter *filter, struct buf *keys)
{
	const char *first = find(keys, "\033"), *last = find(keys, STATUS);

	if (!first)
		return;
	size_t kept = first - keys->data;
	size_t rest = last ? keys->len - (last - keys->data) - strlen(STATUS) : 0;

	memmove(keys->data + kept, keys->data + keys->len - rest, rest);
	buf_truncate(keys, kept + rest);
	filter->drops_answers = !(last && filter->gives_up_at);
}

bool
keys_filter(struct key_filter *filter, struct buf *keys)
{
	bool stays = true;

	for (size_t i = 0; filter->can_detach && i < COUNT_OF(detach_keys); i++) {
		const char *found = find(keys, detach_keys[i]);

		if (found)
			buf_truncate(keys, found - keys->data);
		stays &= !found;
	}
	if (filter->gives_up_at && clock_now() > filter->gives_up_at && !find(keys, STATUS))
		filter->drops_answers = false;
	if (filter->drops_answers)
		drop_answers(filter, keys);
	return stays;
}
