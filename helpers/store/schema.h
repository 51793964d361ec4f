/* The tables of store.db. docs/store.md describes them. */
#pragma once

#include "helpers/store/database.h"

extern const struct database_format store_format;
