/* TCP sockets whose peer is on the same machine. */
#pragma once

/*
 * Turns pacing off, for a listener's connections too. Where BBR is the default, its timers halve a
 * loopback's speed. A failure only leaves the socket slower.
 */
void loopback_tune(int socket);
