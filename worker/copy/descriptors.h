/*
 * Replaces a kernel's descriptors in a copy. If the descriptors were shared, either process could
 * move the other's file positions, hold its locks, read its data, or keep its pipes from ending.
 * These functions work from the survey, and fail with false and errno.
 */
#pragma once

#include "protocol/channel.h"
#include "worker/copy/survey.h"

/* In a parked copy: releases the source's descriptors, and keeps their numbers taken. */
bool descriptors_park(void);

/*
 * False if what another process does in the ordinary way would put the survey out of date: a write
 * to a database that the kernel has open, say, or to its pipe.
 */
bool descriptors_are_self_contained(void);

/* In a live copy. Its stdout and stderr become `output`. */
bool descriptors_renew(const int output[2], const struct copy_order *order, uint32_t flags);

/* Sends guards that name what this copy lacks or, if it is parked, what its copies will lack. */
void descriptors_report(uint32_t flags);
