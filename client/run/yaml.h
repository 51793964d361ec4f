/*
 * Reads one YAML document, with the values that PyYAML's safe loader gives: see scalars.h.
 * Aliases and merge keys are expanded, and keys become text. Tags for other types than JSON's are
 * refused.
 */
#pragma once

#include "protocol/json.h"

#define YAML_MAX_DEPTH 100
#define YAML_MAX_ANCHORS 10000
#define YAML_MAX_EXPANSION (64 * MIB) /* the JSON of all anchors and aliases together */

/*
 * An empty text is null. For a bad one, returns NULL and explains it as "LINE: cause", where the
 * text starts on `first_line`.
 */
struct json *yaml_to_json(const char *text, size_t len, size_t first_line, struct buf *why);
