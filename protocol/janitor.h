/*
 * `janitor SCRATCH` has a packet socket as its standard input. Each packet is a path to remove, and
 * is answered with one byte. At the socket's end it removes SCRATCH, and exits.
 */
#pragma once

/* In place of a path, and at the end of one. */
#define JANITOR_NOTHING "-"
#define JANITOR_CONTENTS "/."
