// TODO
#pragma once

#include "view/export/format.h"

MUST_USE profile_writer speedscope_write;
