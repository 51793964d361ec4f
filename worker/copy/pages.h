/*
 * A growing buffer that gets its memory from mmap(2). A stopped thread may hold any of the C
 * library's locks, malloc's included, so the code in this folder uses struct pages in place of
 * struct buf. All zeros is an empty buffer. Failure is false or NULL, with errno.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pages {
	char *data; /* may move at any addition */
	size_t len, capacity;
};

/* Loops over pages that hold an array of `type`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type can have none. */
#define PAGES_FOREACH(type, item, pages)                                                           \
	for (type *item = (void *)(pages)->data;                                                   \
	     item && (char *)item < (pages)->data + (pages)->len; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Reserves `len` bytes at the end. The caller adds to `pages->len` what it has used. */
void *pages_reserve(struct pages *pages, size_t len);

bool pages_add(struct pages *pages, const void *data, size_t len);

/* Appends a file's contents and a NUL. */
bool pages_add_file(struct pages *pages, const char *path);

/* Makes `numbers` an array of int: the process's open descriptors, or its threads. */
bool pages_list_descriptors(struct pages *numbers);
bool pages_list_threads(struct pages *numbers);
