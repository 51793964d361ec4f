/*
 * The strict layer in front of cJSON, private to json.c. It refuses all that RFC 8259 does, and
 * rewrites what cJSON would damage into bytes that valid UTF-8 never holds:
 *
 *	\u0000			C0 80
 *	a lone surrogate	its three-byte form
 *	a number		a string: FF, then the digits as they were written
 *	an opaque value		the same
 */
#pragma once

#include "protocol/json.h"

#define SCAN_NUL "\xc0\x80"
#define SCAN_RAW_MARK '\xff'

/* Appends the rewritten text to `out`, unless that is NULL. */
bool json_scan(const char *text, size_t len, const struct json_rules *rules, struct buf *out,
               struct buf *why);
