/*
 * Publishes a session's frames on IOPub. A parent here is the header of a request, as JSON. Text
 * is held for a moment, and joined with what follows.
 */
#pragma once

#include "client/console.h"
#include "client/jupyter/channels.h"
#include "common/clock.h"

/* All zeros holds no text. */
struct held_text {
	struct text_piece *pieces;
	size_t count;
	double release_at; /* by clock_now(), if there are pieces */
	struct allowance allowance;
};

struct kernel;

/* Ignores a frame that is not output. A frame that names its own parent is published under that. */
void output_publish_frame(struct kernel *kernel, const char *parent, const struct json *frame);

/* Publishes the text that is held. Call before any other message that must come after that text. */
void output_release_text(struct kernel *kernel);

/*
 * Shows a line under a request, or with `is_update` changes the line. A NULL message leaves a
 * display with no data, since clearing the cell's output could take more than the line.
 */
void output_show_progress(struct kernel *kernel, const struct request *request, const char *message,
                          bool is_update);

/* Publishes and clears the kernel's `notices`. */
void output_show_notices(struct kernel *kernel, const char *parent);
