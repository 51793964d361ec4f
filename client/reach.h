/*
 * Finds the supervisor that the flags mean, or starts one. Failures are reported here, and leave
 * no connection to close.
 */
#pragma once

#include "client/connection.h"
#include "client/options.h"

enum reach {
	REACHED,
	NOT_RUNNING,
	UNREACHABLE
};

/*
 * The running supervisor. NOT_RUNNING is not reported, and is never the answer for --socket, or for
 * a home on which a supervisor is serving.
 */
enum reach reach_running(struct connection *connection, const struct options *options);

/* The same, but it starts one if the home may have stored or durable sessions. */
enum reach reach_sessions(struct connection *connection, const struct options *options);

/* And that, for a session that must be there already. */
bool reach_existing(struct connection *connection, const struct options *options, const char *name);

/* Resumes the session, if it is only stored. Even a failure leaves the connection open. */
bool reach_resumed(struct connection *connection, const char *name);

/* Learns the languages of the running supervisor, if there is one. Reports nothing. */
void reach_languages(const struct options *options);

/* The running supervisor's admin socket. */
bool reach_admin(struct connection *connection, const struct options *options);

/*
 * The client socket of one that outlasts us, and has the sandbox mode of the flags. It is started
 * if need be. For free(3); or NULL.
 */
char *reach_lasting_socket(const struct options *options);

/* A supervisor that can give a session all that the flags ask for. `python` may be NULL. */
bool reach_for_session(struct connection *connection, const struct options *options,
                       const char *python);
