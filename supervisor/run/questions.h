/* What a running cell asks for, or asks to have shown: input, and its errands. */
#pragma once

#include "supervisor/run/run.h"

/* False if the record is malformed. */
bool questions_ask_input(struct run *run, struct record *record);

void questions_take_errand(struct run *run, struct errand *errand);

/* When the run has ended, nobody waits for the answers. */
void questions_withdraw(struct run *run);
