/*
 * The names that may have checkpoints, with their options. It is kept in memory so that opening
 * any other name does not wait for the store. A durable supervisor's stays empty, since its
 * supervisor changes the store without telling it.
 */
#pragma once

#include "protocol/json.h"

/*
 * At start-up: reads it from the store, if there is one, and has that cleared of what a dead
 * supervisor left. It runs the loop meanwhile.
 */
bool catalog_load(struct buf *why);

/* `options` is a JSON object of the fields of `open`. catalog_find() gives it, or NULL. */
void catalog_note(const char *name, const char *options);
const char *catalog_find(const char *name);
void catalog_forget(const char *name);

/* The store has nothing under that name: forgets it, unless something may be on its way. */
void catalog_note_empty(const char *name);

/* When it is not known whether the name has checkpoints: asks the store, and later corrects it. */
void catalog_recheck(const char *name, const char *options);

void catalog_visit(void (*visit)(const char *name, const char *options, void *context),
                   void *context);
