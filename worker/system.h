/* system(3), but the caller still gets SIGINT, so a cell does not carry on after an interrupt. */
#pragma once

/* The status as from waitpid(2), or -1. */
int system_interruptibly(const char *command);
