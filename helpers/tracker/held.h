/*
 * The files of a folder that a kernel has mapped or open. `shown` is the folder's path as cells see
 * it, and the paths that are appended are relative to it.
 */
#pragma once

#include "common/strlist.h"
#include "protocol/json.h"

/* Shared mappings, going by the kernel's open maps file, which may be -1. */
void held_list_mapped(const char *shown, int maps, bool only_writable, struct strlist *paths);

/* `open_files` is an array of the paths that the kernel's descriptors have. */
void held_list_open(const char *shown, const struct json *open_files, struct strlist *paths);
