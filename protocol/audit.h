/* What the supervisor and the audit program agree on. */
#pragma once

/* The most `records` in one `append`. */
#define AUDIT_MAX_BATCH 64
