/*
 * The worker's own descriptors: its channel, and spares of the standard three. They end at 255,
 * where bash keeps a script, and a cell's redirections get EBADF for them.
 */
#pragma once

/* Once, in the template. */
void reserve_install(void);

/* In a new worker. Returns the channel's new number. The next number is kept for jobs_init(). */
int reserve_take(int channel);

/* In a subshell: closes all but the channel, which `host` needs and no command inherits. */
void reserve_release(void);

/* The first function restores only the standard descriptors that are closed; the second, all three.
 */
void reserve_reopen_closed(void);
void reserve_restore_standard(void);
