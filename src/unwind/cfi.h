// Reads one row of call frame information through libdw. Private to unwind/.
#pragma once

#include "image/image.h"

// The row for `address`, from .eh_frame or else .debug_frame, or NULL. The caller frees it.
Dwarf_Frame *cfi_row_at(struct image *image, uint64_t address);

// Whether the row says that there is no caller.
bool cfi_row_is_outermost(Dwarf_Frame *row);

// Converts the row, as nearly all allow. Returns false for a row that needs step_by_cfi().
bool cfi_row_to_layout(Dwarf_Frame *row, const struct arch *arch, struct frame_layout *ret);
