/* The store's folder, and the transaction around each operation. */
#pragma once

#include "helpers/store/database.h"
#include "protocol/oneshot.h"

/* The context of every call. */
struct store {
	char *folder; /* absolute */
	struct database db;
	bool has_spent_reserve;
};

enum access {
	ACCESS_READ,
	ACCESS_WRITE,
	ACCESS_GROW,   /* a write that may not use the reserve */
	ACCESS_SHRINK, /* a write after which blobs may be unreferenced */
};

/* The work need not report a failure of the database, which overrides whatever it returns. */
typedef enum error_code store_work(struct oneshot *call, struct database *db, void *context);

/*
 * Runs `work` in a transaction, which is committed only if it succeeds. If the disk is full, it may
 * run again, with the reserve's room.
 */
enum error_code store_transact(struct oneshot *call, enum access access, store_work *work,
                               void *context);

/* Outside a transaction: removes any blobs that nothing refers to, and gives their space back. */
void store_collect_garbage(struct store *store);

void store_close(struct store *store);

int64_t store_now_ms(void);
