/* A guard that lists names, written without allocating. A long list takes several guards. */
#pragma once

struct names {
	const char *kind, *before, *after;
	char list[512];
};

/* A name that is in the list already is left out. */
void names_add(struct names *names, const char *name);

/* Sends the guard unless the list is empty, and empties the list. */
void names_report(struct names *names);
