/* Completes variables, commands and files. Programmable completion would run users' code. */
#pragma once

#include "common/strlist.h"
#include "worker/shell/words.h"

/* Gives, sorted, the texts that could replace `word`, quoted as they need to be. */
void completion_find(const char *text, const struct word *word, struct strlist *matches);
