/*
 * Which sandbox of which provider stands behind a key. Keys do not affect each other. Failure is
 * false; for the stored kind the database has the cause.
 */
#pragma once

#include "helpers/store/database.h"

struct instance {
	char *key, *provider, *sandbox_id, *thread_id;
	char *snapshot_id, *run_id; /* or NULL */
	int64_t updated_at_ms;      /* since 1970 */
};

/* The record is valid only during the call. */
typedef void instance_visitor(void *context, const struct instance *instance);

struct instances {
	/* Visits the record with that key, if any. With no key, all, in the order of their keys. */
	bool (*get)(struct instances *self, const char *key, instance_visitor *visit,
	            void *context);
	/* Replaces the whole record. */
	bool (*upsert)(struct instances *self, const struct instance *instance);
	/* A missing key is fine. */
	bool (*remove)(struct instances *self, const char *key);
	void (*free)(struct instances *self);
};

struct instances *instances_in_database(struct database *db);
struct instances *instances_in_memory(void);
