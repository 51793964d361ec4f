/*
 * What becomes of a kernel's descriptors in a copy of it. Sharing them would let either move the
 * other's position in a file, hold its locks, read its data, or keep its pipes from ending.
 * These work from the survey. False with errno.
 */
#pragma once

#include "protocol/channel.h"
#include "worker/copy/survey.h"

/* In a parked copy: lets go of all that is the source's, and keeps the numbers taken. */
bool descriptors_park(void);

/* In a live copy. Its stdout and stderr become `output`. */
bool descriptors_renew(const int output[2], const struct copy_order *order, uint32_t flags);

/* Sends guards that name what this copy lacks; or if it is parked, what those made of it will. */
void descriptors_report(uint32_t flags);
