// The ways to recover a caller's registers from those of its callee. Private to unwind/.
#pragma once

#include <elfutils/libdw.h>

#include "unwind/step_state.h"

// Each fills in `caller`, or returns false. Only the return address is essential: any other
// register that cannot be recovered is just left unknown.
bool step_by_layout(struct unwind_step *step, const struct frame_layout *layout);
bool step_by_cfi(struct unwind_step *step, Dwarf_Frame *row);
bool step_by_frame_pointer(struct unwind_step *step);
bool step_out_of_signal(struct unwind_step *step);
