// Finds which tables a user's SQL needs, before any capture is read, by trying it on an empty
// database. It has no effect outside that.
#pragma once

#include "view/sql/tables.h"

// Where it cannot tell, that is all of them. It fails if `text` would fail whatever they held.
MUST_USE struct error *survey_tables(const char *text, table_set *ret);
