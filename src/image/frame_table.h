// A table of call frame information: .eh_frame or .debug_frame. libdw interprets its rules. The
// address ranges of its FDEs are read here, since libdw gives only the range of a row within an
// FDE. Use it from one thread at a time. It borrows its file.
#pragma once

#include <elfutils/libdw.h>

#include "image/elf_file.h"
#include "image/types.h"

struct frame_table;

// A file that lacks the table, or is NULL, gives an empty one.
struct frame_table *frame_table_create(const struct elf_file *file, enum image_cfi which);
void frame_table_destroy(struct frame_table *table);

// Owned by the table, and NULL if that is empty. It may be used alongside frame_table_find().
Dwarf_CFI *frame_table_rules(struct frame_table *table);

// Gives the range of the FDE that holds `address`; or returns false, and gives the gap around it.
bool frame_table_find(struct frame_table *table, uint64_t address, struct image_range *ret);
// Whether any search so far has met something malformed.
bool frame_table_damaged(const struct frame_table *table);
