/*
 * The worker's own descriptors: its channel, and spares of the standard three. They end at 255,
 * where bash keeps a script, and to a cell's redirections they are bad descriptors.
 */
#pragma once

/* Once, in the template. */
void reserve_install(void);

/* In a new worker. Returns the channel's new number. The one after it is kept for jobs_init(). */
int reserve_take(int channel);

/* In a subshell: closes them, but for the channel, which `host` needs and no command inherits. */
void reserve_release(void);

/* Puts back those of the standard three that a cell has closed; or all of them. */
void reserve_reopen_closed(void);
void reserve_restore_standard(void);
