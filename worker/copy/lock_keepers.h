/*
 * Closing any descriptor of a file drops the process's fcntl(2) locks on it. So a descriptor that
 * must go is kept open here instead, until the file has no other.
 */
#pragma once

#include <stdbool.h>

/* Takes over `fd`. False with errno. */
bool lock_keepers_add(int fd);

/* After each cell: closes those that are the last of their file. Free if there are none. */
void lock_keepers_close(void);
