/* Finds the host that a program could not reach, in what the program printed. No I/O. */
#pragma once

/*
 * A value for --allow-host, for free(3); or NULL. A poor guess costs little: once any host is
 * allowed, the proxy names each that it refuses.
 */
char *hosts_guess(const char *errors, const char *output);
