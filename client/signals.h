/*
 * Signals as events, so that a cell can be interrupted and its work saved before the process exits.
 * Until signals_catch(), every signal has its default action. A signal that is inherited as ignored
 * stays ignored.
 */
#pragma once

#include <stdbool.h>

/* The time for clean-up after a stop signal. Then the signal ends the process at once. */
#define SECONDS_TO_FINISH 10

/* Whether this is a stop signal, with which users and systems end a program: SIGINT, SIGHUP... */
bool signals_is_stop(int number);

/*
 * Makes a signal an event. A stop signal also ends the process, except a SIGINT that is survived.
 */
void signals_catch(int number);
void signals_catch_stops(void);
void signals_release(int number);

/* From now on SIGINT does not end the process, even if it has come already. */
void signals_survive_interrupts(void);

/* Readable while there are events; -1 if no signal is caught. */
int signals_fd(void);

/* Takes the oldest event, or gives 0. */
int signals_take(void);

/* Has signals_finish() end the process by this signal. */
void signals_end_by(int number);

bool signals_are_ending(void);

/* The signal that will end the process, or 0. */
int signals_ending(void);

/* Raises that signal, if there is any, so that the parent sees which signal it was. */
void signals_finish(void);
