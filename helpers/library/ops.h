/* The operations of the program `library`. A call's context is a struct library. */
#pragma once

#include "helpers/library/library.h"
#include "protocol/oneshot.h"

enum error_code op_add(struct oneshot *call);
enum error_code op_remove(struct oneshot *call);
enum error_code op_list(struct oneshot *call);
enum error_code op_search(struct oneshot *call);

/* Commits, if a transaction began, and gives the call any failure of the library. */
enum error_code op_finish(struct oneshot *call);
