/*
 * Sorts what a raw terminal sends to `cellar attach`. Replayed output may hold old questions to the
 * terminal, and the terminal's answers to those must not be typed into the process.
 */
#pragma once

#include "common/buf.h"

#define DETACH_KEY_NAME "Ctrl-\\"

enum key_state {
	KEYS_PLAIN,
	KEYS_AFTER_ESCAPE,
	KEYS_IN_SEQUENCE,
	KEYS_IN_STRING
};

/* All zeros passes every key. */
struct key_filter {
	bool can_detach;
	bool drops_answers;
	enum key_state state;
	double gives_up_at; /* on the answer that ends them; 0 during the replay */
};

/* Call it once the replay is written. */
void keys_end_replay(struct key_filter *filter);

/* Call before the terminal is given back, or the answers still to come would go to the shell. */
void keys_drop_last_answers(struct key_filter *filter);

/* Leaves in `keys` what is for the process. Returns false if the user has asked to detach. */
bool keys_filter(struct key_filter *filter, struct buf *keys);
