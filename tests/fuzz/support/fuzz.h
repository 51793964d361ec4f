/*
 * What the fuzz targets share. A target is one file of tests/fuzz/ that defines fuzz(). It is
 * linked with libFuzzer by scripts/fuzz, and with replay.c for the tests.
 */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/json.h"

/* Checks the target's properties on any bytes. No NUL follows them. */
void fuzz(const char *data, size_t len);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

#define REQUIRE(property) ((property) ? (void)0 : report_broken(__FILE__, __LINE__, #property))
void report_broken(const char *file, int line, const char *property) __attribute__((noreturn));

/* A number below `bound`. The sequence follows from the input, so every run can be repeated. */
size_t choose_below(size_t bound);

/* The size of the next piece of a stream that has `left` bytes to go: from 1 to `left`. */
size_t choose_piece(size_t left);

bool same_bytes(const struct buf *a, const struct buf *b);
bool is_utf8(const struct buf *text);
bool same_json(const struct json *a, const struct json *b);

/* Parses what must be JSON, though NaN is let through. */
struct json *require_json(const struct buf *text);

/* A folder that is removed at exit. */
const char *scratch_folder(void);

/* Makes or replaces a file there. The path lasts until the next call. */
const char *scratch_write(const char *name, const char *data, size_t len);
