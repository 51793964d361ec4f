/*
 * The state in which a worker differs from the bash that it was forked from: ids, folder and
 * variables.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* In the template: notes the variables that no user has set. */
void environment_note_given(void);
bool environment_is_given(const char *name, const char *value);

void environment_enter_session(void);
void environment_enter_copy(bool reseed);

/* Takes the text of a JOB_ENVIRONMENT. */
void environment_apply(const char *entries, size_t len);

struct saved_folder {
	char *folder, *oldpwd;
};

/* Changes folder until environment_pop_folder(). False with errno. */
bool environment_push_folder(const char *folder, struct saved_folder *before);
void environment_pop_folder(struct saved_folder *before);
