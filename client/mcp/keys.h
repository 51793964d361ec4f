/* The keys that the tool `send` can press, by the names that a model gives. No I/O. */
#pragma once

#include "common/buf.h"

#define MAX_KEYS 100
#define KEY_NAMES                                                                                  \
	"Enter, Tab, Shift-Tab, Escape, Backspace, Delete, Space, Up, Down, Left, Right, Home, "   \
	"End, PageUp, PageDown, F1 to F12, Ctrl-X, Alt-X, or one character"

/*
 * Appends what xterm sends for the key, in the mode that the program has chosen for arrows. False
 * if there is no such key. Names may have either case, and + in place of -.
 */
bool key_add_bytes(const char *name, bool has_application_keys, struct buf *out);
