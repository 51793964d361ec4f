/*
 * Lets a program rename a folder in an overlay. Without privileges, overlayfs refuses with EXDEV
 * unless the folder lies wholly in the upper layer, and `git mv` and os.rename() then fail. So a
 * seccomp filter shows the keeper each rename, and the keeper moves such a folder file by file.
 *
 * The keeper does nothing that the caller could not, and decides nothing: at worst the call fails
 * as it would have.
 */
#pragma once

/* Handles one call that is waiting at a listener of rename_filter.h. A long copy runs in a child.
 */
void renames_serve(int listener);
