/* The locks that the survey found on files: those of flock(2), and both kinds of fcntl(2). */
#pragma once

#include "worker/copy/survey.h"

enum lock_property {
	LOCK_ANY = 1,
	LOCK_FOR_WRITING = 2,
	LOCK_OF_PROCESS = 4,     /* dropped when any of the file's descriptors is closed */
	LOCK_OF_DESCRIPTION = 8, /* held until the last duplicate or mapping has gone */
};

/* The properties of the descriptor's own locks, or of all the process's locks on its file. */
unsigned locks_of_descriptor(const struct descriptor *descriptor);
unsigned locks_of_file(const struct descriptor *descriptor);

/*
 * Takes, through `fd`, the descriptor's locks that have `property`. False if another process has
 * one.
 */
bool locks_take(const struct descriptor *descriptor, int fd, enum lock_property property);

/* Releases the ranges locked since the survey, without releasing any other range even briefly. */
void locks_drop_newer(const struct descriptor *descriptor);

/*
 * Closing any descriptor of a file drops the process's fcntl(2) locks on that file. So a descriptor
 * that must go is retained instead, until the file has no other. Takes over `fd`. False with errno.
 */
bool locks_retain(int fd);

/* Call after each cell: closes the retained descriptors that are the last of their file. */
void locks_close_retained(void);
