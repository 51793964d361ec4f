/*
 * One file without a name, for bytes that do not fit in memory. It is made when it is first
 * needed, gives freed space back to the disk from the loop, and is closed when it is empty.
 */
#pragma once

#include <stdint.h>

#include "common/buf.h"

#define SPILL_FILE_BYTES (UINT64_C(4) * 1024 * MIB)

/* The file does not grow into a disk's last tenth, or its last this many bytes if that is less. */
#define SPILL_SPARED_BYTES (UINT64_C(1024) * MIB)

/* Tests change these, before the first write. */
extern struct spill_file_settings {
	uint64_t max_bytes; /* at most SPILL_FILE_BYTES */
	int (*open)(void);
} spill_file_settings;

/* Where some bytes are in the file. All zeros is a record of no bytes. */
struct spill_record {
	size_t len;
	struct spill_extent *extents;
	size_t extent_count;
};

/* Fills in an empty record. Failure is false, with errno: EFBIG if the file is at its limit. */
bool spill_file_write(struct spill_record *record, const char *data, size_t len);

/* Appends the record's bytes. Failure is false, with errno, and may have appended a part. */
bool spill_file_read(const struct spill_record *record, struct buf *out);

/* Leaves the record empty. */
void spill_file_free(struct spill_record *record);
