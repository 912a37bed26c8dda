// The fuzz targets, which share one libFuzzer program. $FUZZ_TARGET picks one. Each takes any
// bytes, and aborts if the code under test breaks a promise. seeds.py makes what they start from.
#pragma once

#include <assert.h>

#include "base/error.h"
#include "base/reader.h"
#include "runtime/memory.h"

typedef void fuzz_target(struct reader input);

// captures.c
fuzz_target fuzz_container, fuzz_records, fuzz_perf_data;
// frames.c
fuzz_target fuzz_cfi, fuzz_expression, fuzz_x86_64, fuzz_aarch64;
// go.c
fuzz_target fuzz_go;
// hotspot.c
fuzz_target fuzz_hotspot;
// python.c
fuzz_target fuzz_python;
// jit.c
fuzz_target fuzz_jitdump, fuzz_perf_map;
// syscalls.c
fuzz_target fuzz_syscall, fuzz_selection, fuzz_seccomp;
// texts.c
fuzz_target fuzz_event, fuzz_op_event, fuzz_specification, fuzz_names, fuzz_settings, fuzz_moment;
// v8.c
fuzz_target fuzz_v8;

// The rest of the input, up to its first zero byte. The caller frees it.
char *fuzz_text(struct reader input);
// A file in memory with these bytes. The caller closes it.
int fuzz_file(const void *bytes, size_t size);
// A process that has only these borrowed bytes, at `address`. There is one such process at a time.
struct target_memory fuzz_memory(uint64_t address, struct span bytes);
// Whether `err` is NULL. Otherwise it checks that it has a cause, and destroys it.
bool fuzz_accepts(struct error *err);
