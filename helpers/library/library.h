/* The library's file, and the stored format: see docs/documents.md. */
#pragma once

#include "helpers/store/database.h"

/* These numbers are stored. */
enum document_file {
	FILE_METADATA,
	FILE_CONTENT,
	FILE_ITEMS,
	FILE_TOC,
	DOCUMENT_FILES
};

extern const char *const document_file_names[DOCUMENT_FILES];

struct library {
	const char *path;
	struct database db;
};

/*
 * These clear any failure, and begin a transaction. Reading creates no library: if there is none,
 * library_begin_reading() returns false with no fault.
 */
bool library_begin_reading(struct library *library);
bool library_begin_writing(struct library *library);
