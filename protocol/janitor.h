/*
 * `janitor [SCRATCH]` has a packet socket as its standard input. Each packet is an absolute path to
 * remove, and is answered with one byte. Any other packet is only answered. At the socket's end the
 * janitor removes SCRATCH, and exits.
 */
#pragma once

/* At the end of a path: remove what the folder holds, and leave the folder. */
#define JANITOR_CONTENTS "/."
