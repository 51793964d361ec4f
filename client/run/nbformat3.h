/* The notebooks of IPython 1 and 2. */
#pragma once

#include "protocol/json.h"

/* Appends the notebook in nbformat 4, as the nbformat package upgrades it. It checks nothing. */
void nbformat3_upgrade(const struct json *notebook, struct buf *out);
