/*
 * The certificate authorities that the user trusts: those of SSL_CERT_FILE or else the system's,
 * and those that the other certificate variables name.
 */
#pragma once

#include "common/strlist.h"

/* Appends them in PEM, each once. Nothing else in those files is passed on. */
void roots_read(const struct strlist *variables, struct buf *out);
