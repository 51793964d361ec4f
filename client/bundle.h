/* MIME bundles, for the clients that are not browsers. */
#pragma once

#include "protocol/json.h"

/*
 * If `text`, which is shown in the bundle's place, is missing or only names something that a script
 * draws, appends a note with the unseen types and a remedy, and returns true. It is not escaped.
 */
bool bundle_explain(struct buf *note, const struct json *bundle, const struct json *text);

/* Writes any such note on standard error. */
void bundle_notify(const struct json *bundle, const struct json *text);
