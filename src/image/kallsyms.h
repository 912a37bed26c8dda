// Names of the running kernel's code, modules and BPF programs included. Use it from one thread.
#pragma once

#include "image/location.h"

struct kallsyms;

// `path` is in the format of /proc/kallsyms. Nothing is read before the first lookup.
struct kallsyms *kallsyms_create(const char *path);
void kallsyms_destroy(struct kallsyms *kallsyms);

// False if no symbol holds `address`.
bool kallsyms_locate(struct kallsyms *kallsyms, uint64_t address, struct location *ret);
// After a failed lookup: whether the file is unreadable, or hides its addresses from us.
bool kallsyms_hidden(const struct kallsyms *kallsyms);
