/*
 * Bash has no hooks for its jumps, its signal handlers or its descriptors, but it reaches all of
 * them through the C library. This sends those calls to us. Calls from this library are unaffected.
 */
#pragma once

/* `other_name` is what some builds call instead, or NULL. Fatal if bash imports neither. */
void imports_redirect(const char *name, const char *other_name, void *replacement);
