// Tries each facility that sonde can use, through the code that the engines use, and only on
// processes of our own. Each trial has a process to itself, since a seccomp filter may kill it.
#pragma once

#include "base/buffer.h"
#include "run/doctor/findings.h"

// Appends a sentence on how to get the debug information for the library at `path`.
typedef void debug_info_adviser(struct buffer *out, const char *path);

// The caller has one thread.
MUST_USE struct error *doctor_examine(debug_info_adviser *advise, struct findings *ret);
