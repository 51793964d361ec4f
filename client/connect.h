/*
 * Finds the supervisor that the flags mean, or starts one. Failures are reported here, and leave
 * no connection to close.
 */
#pragma once

#include "client/connection.h"
#include "client/options.h"

enum connect_status {
	CONNECTED,
	NOT_RUNNING,
	CONNECT_FAILED
};

/*
 * Connects to the running supervisor. NOT_RUNNING is not reported, and is never returned for
 * --socket, or for a home on which a supervisor is serving.
 */
enum connect_status connect_running(struct connection *connection, const struct options *options);

/* The same, but starts a supervisor if the home may have stored or durable sessions. */
enum connect_status connect_for_listing(struct connection *connection,
                                        const struct options *options);

/* Like connect_for_listing(), but reports NOT_RUNNING as the lack of session `name`. */
bool connect_for_existing(struct connection *connection, const struct options *options,
                          const char *name);

/* Resumes the session if it is only stored. The connection stays open even after a failure. */
bool connect_resume_session(struct connection *connection, const char *name);

/* Learns the languages of the running supervisor, if any. Reports nothing. */
void connect_and_learn_languages(const struct options *options);

/* Connects to the running supervisor's admin socket. */
bool connect_admin(struct connection *connection, const struct options *options);

/*
 * The client socket of a supervisor that outlives this process and has the flags' sandbox mode,
 * started if need be. For free(3); or NULL.
 */
char *connect_shared_socket(const struct options *options);

/*
 * Connects to a supervisor that can open the session that the flags ask for, or else starts a
 * private supervisor. `python` may be NULL.
 */
bool connect_for_opening(struct connection *connection, const struct options *options,
                         const char *python);
