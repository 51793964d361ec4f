/* What a client's first bytes in a tunnel say of its protocol, and of the host it means. No I/O. */
#pragma once

#include "protocol/hosts.h"

enum greeting {
	GREETING_UNFINISHED,
	GREETING_TLS,
	GREETING_BAD_TLS,
	GREETING_HTTP,
	GREETING_SSH,
	GREETING_OTHER,
};

/* For GREETING_TLS, `name` is the host in the ClientHello, or empty. */
enum greeting greeting_read(const char *data, size_t len, char name[HOST_SIZE]);

/* Whether an unfinished greeting can only be TLS. */
bool greeting_is_tls(const char *data, size_t len);
