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
 * The running supervisor. NOT_RUNNING is not reported, and is never the answer for --socket, or for
 * a home on which a supervisor is serving.
 */
enum connect_status connect_running(struct connection *connection, const struct options *options);

/* The same, but it starts one if the home may have stored or durable sessions. */
enum connect_status connect_for_listing(struct connection *connection,
                                        const struct options *options);

/* And that, for a session that must be there already. */
bool connect_for_existing(struct connection *connection, const struct options *options,
                          const char *name);

/* Resumes the session, if it is only stored. Even a failure leaves the connection open. */
bool connect_resume_session(struct connection *connection, const char *name);

/* Learns the languages of the running supervisor, if there is one. Reports nothing. */
void connect_and_learn_languages(const struct options *options);

/* The running supervisor's admin socket. */
bool connect_admin(struct connection *connection, const struct options *options);

/*
 * The client socket of one that outlasts us, and has the sandbox mode of the flags. It is started
 * if need be. For free(3); or NULL.
 */
char *connect_shared_socket(const struct options *options);

/* A supervisor that can give a session all that the flags ask for. `python` may be NULL. */
bool connect_for_opening(struct connection *connection, const struct options *options,
                         const char *python);
