/* What a status from wait(2) means. */
#pragma once

/* As a shell gives it: the exit status, or 128 + the signal. */
int exit_status_code(int status);

/* "exited with status 3", or "was killed by SIGSEGV (Segmentation fault)". For free(3). */
char *exit_status_describe(int status);
