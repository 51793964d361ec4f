/*
 * What the supervisor does with each type of request. A file in requests/ describes one type with
 * REQUEST_TYPE(), and a row of protocol/requests.c gives its fields. Other code asks for a
 * request's flags, and names a type only to send such a request itself.
 */
#pragma once

#include "supervisor/base/register.h"
#include "supervisor/net/request.h"

struct session;

enum request_flag {
	REQUEST_MAY_WAIT = 1 << 0, /* for as long as a cell runs; refused on a full connection */
	REQUEST_ORDERED = 1 << 1,  /* takes its turn: see request_is_ordered() */
	REQUEST_WHILE_STOPPING = 1 << 2, /* is handled during a shutdown too */

	/* What the request does to its session. */
	REQUEST_OPENS = 1 << 3,
	REQUEST_CELL = 1 << 4, /* runs a cell, and has a cell's response even when refused */
	REQUEST_FORKS = 1 << 5,
	REQUEST_INTERRUPTS = 1 << 6,
	REQUEST_CLOSES = 1 << 7,
	REQUEST_RESTARTS = 1 << 8,
	REQUEST_COMM = 1 << 9,    /* runs a widget's handler, which has output as a cell does */
	REQUEST_SPAWNS = 1 << 10, /* starts a process, and is always immediate */
};

/* Each handler must see to it that the request is answered. */
struct request_type {
	const char *name;
	enum role roles; /* the peers that may send the request */
	unsigned flags;

	/* NULL for a request that goes to the session which its `session` field names. */
	void (*handle)(struct request *request);
	/* Called when no live session has that name. NULL fails with `no_session`. */
	void (*without_session)(struct request *request);
	/*
	 * Runs before either handler below; may be NULL. Returns false after answering the request,
	 * or after session_check_in_job().
	 */
	bool (*check)(struct session *session, struct request *request);
	const struct local_handler *local;   /* see local/session.h */
	const struct remote_handler *remote; /* see remote/remote.h; NULL only forwards */
};

/* REQUEST_TYPE(hello, .roles = ...) defines a type, and registers it before main() runs. */
#define REQUEST_TYPE(type_name, ...)                                                               \
	static const struct request_type type_name##_type = {.name = #type_name, __VA_ARGS__};     \
	REGISTER(type_name, request_type_register(&type_name##_type))

void request_type_register(const struct request_type *type);

/* The name must have a row in protocol/requests.c. */
const struct request_type *request_type_find(const char *name);

bool request_is(const struct request *request, enum request_flag flag);

/* REQUEST_ORDERED, unless the request has `immediate`. */
bool request_is_ordered(const struct request *request);
bool request_is_immediate(const struct request *request);

/* A request by the supervisor itself, whose answer goes nowhere. `flag` may be NULL. */
struct request *request_internal(const char *type, const char *session, const char *flag,
                                 bool value);
struct request *request_internal_copy(const char *type, const struct json *fields);
bool request_is_internal(const struct request *request);

/* Predicates that several descriptors share. */
bool request_always(const struct request *request);
bool request_names_checkpoint(const struct request *request);
