/*
 * The names that may have checkpoints, with their options. The catalog is in memory, so that
 * opening any other name does not wait for the store. A durable supervisor's catalog stays empty,
 * since the main supervisor changes the store without notice.
 */
#pragma once

#include "common/buf.h"
#include "protocol/json.h"

/*
 * At start-up: reads the catalog from the store, and clears the store of what a dead supervisor
 * left. `reap` gets the backends' records. Runs the loop meanwhile.
 */
bool catalog_load(void (*reap)(const struct json *instances), struct buf *why);

/* `options` is a JSON object of the fields of `open`. catalog_find() gives that, or NULL. */
void catalog_note(const char *name, const char *options);
const char *catalog_find(const char *name);
void catalog_forget(const char *name);

/* Whether the store may have anything under the name. Valid in a durable supervisor too. */
bool catalog_may_have(const char *name);

/* The store has nothing under the name: forgets the name, unless a write may be on its way. */
void catalog_note_empty(const char *name);

/* For a name that may or may not have checkpoints: asks the store, and corrects the catalog. */
void catalog_recheck(const char *name, const char *options);

void catalog_visit(void (*visit)(const char *name, const char *options, void *context),
                   void *context);
