/* The operations, as docs/store.md describes them. main.c has their fields. */
#pragma once

#include "protocol/oneshot.h"

/* ops_files.c: those that read or write what a checkpoint holds. */
enum error_code op_checkpoint(struct oneshot *call);
enum error_code op_verify(struct oneshot *call);
enum error_code op_restore(struct oneshot *call);
enum error_code op_resume(struct oneshot *call);

/* ops_records.c: those that need only the tables. */
enum error_code op_start(struct oneshot *call);
enum error_code op_list(struct oneshot *call);
enum error_code op_fork(struct oneshot *call);
enum error_code op_drop(struct oneshot *call);
enum error_code op_delete(struct oneshot *call);
enum error_code op_instance_put(struct oneshot *call);
enum error_code op_instance_get(struct oneshot *call);
enum error_code op_instance_delete(struct oneshot *call);
