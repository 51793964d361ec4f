/*
 * Keeps the output notebook up to date during a run, so that even SIGKILL leaves the cells that
 * have ended. Each save writes the whole notebook, so saves are put off while they have used more
 * than their share of the time. Failures are reported here.
 */
#pragma once

#include "client/run/notebook_write.h"

struct saver {
	const struct plan *plan;
	const struct run_record *record; /* or NULL */
	char *path;
	char *resolved; /* before any cell could put a link on the way; NULL for a stream */
	bool is_in_place;
	bool saves_once;   /* the output is a stream, or a save has failed */
	double wanted_at;  /* by clock_now(); 0 if the file is up to date */
	double allowed_at; /* the end of the pause that the saves so far have earned */
};

/* Finds an unwritable output before any cell runs. Free the saver either way. */
bool saver_init(struct saver *saver, const char *input, const char *output);
void saver_free(struct saver *saver);

/* The first asks for a save as soon as may be. Output can wait a little. */
void saver_note_cell(struct saver *saver);
void saver_note_output(struct saver *saver);

/* Saves if that is due. Returns when to call again, or 0 if nothing is unsaved. */
double saver_tick(struct saver *saver);

/* With `keep_unrun`, a notebook that is its own output keeps the outputs of unrun cells. */
bool saver_finish(const struct saver *saver, bool keep_unrun);
