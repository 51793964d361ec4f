/*
 * The strict layer in front of cJSON, private to json.c. It refuses all that RFC 8259 does, and
 * rewrites what cJSON would damage into bytes that valid UTF-8 never holds:
 *
 *	\u0000			C0 80
 *	a lone surrogate	its three-byte form
 *	a number		a string: FF, then the digits as they were written
 *	an opaque value		a string: FE, then its index in `opaque_texts`, in decimal
 */
#pragma once

#include "common/strlist.h"
#include "protocol/json.h"

#define SCAN_NUL "\xc0\x80"
#define SCAN_NUMBER_MARK '\xff'
#define SCAN_OPAQUE_MARK '\xfe'

/*
 * Appends the rewritten text to `out`, and each opaque value to `opaque_texts`. Under rules with no
 * opaque keys, both may be NULL: the check then takes no memory, and misses repeated keys.
 */
bool json_scan(const char *text, size_t len, const struct json_rules *rules, struct buf *out,
               struct strlist *opaque_texts, struct buf *why);
