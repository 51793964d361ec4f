/* A session's record and its chain of checkpoints. For use within a transaction. */
#pragma once

#include "helpers/store/blobs.h"
#include "helpers/store/store.h"

#define CHECKPOINT_ID_SIZE 33

struct chain {
	const char *session;
	char head[CHECKPOINT_ID_SIZE]; /* "" if there is none */
	int64_t epoch, generation;
};

/* An unknown name has no head. */
struct chain chain_read(struct database *db, const char *session);

/* False if the checkpoint is not in the chain. */
bool chain_find(struct database *db, const char *session, const char *checkpoint,
                struct hash *root);

/* The same for the request's `session` and `checkpoint`, with a message. */
enum error_code chain_require(struct oneshot *call, struct database *db, struct hash *root);

/* Writes the session's record, with the request's `options` and `temporary`. */
void chain_write(struct oneshot *call, struct database *db, const struct chain *chain);

/* Adds a checkpoint after the head, and makes it the head of `chain`. */
void chain_append(struct database *db, struct chain *chain, const struct hash *root);

/* Copies the checkpoints of another session, up to the head of `chain`. */
void chain_copy(struct database *db, const char *from, const struct chain *chain);

/* These take out the head. The checkpoint before it becomes the head. */
void chain_drop_head(struct database *db, const struct chain *chain);
void chain_set_head_aside(struct database *db, const struct chain *chain, const char *why);

int64_t chain_length(struct database *db, const char *session);
void chain_delete(struct database *db, const char *session);
