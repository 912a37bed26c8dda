// --objdump-params. sonde disassembles by itself, so it honours what its own listing can show.
#pragma once

#include "compat/annotate/listing.h"

// Splits `params` in place, at spaces and commas, and warns of each word that it cannot honour.
void objdump_params_apply(struct op_listing *listing, char *params);
