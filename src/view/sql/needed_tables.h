// Finds which tables a user's SQL needs, before any capture is read, by trying it on an empty
// database. It changes no file.
#pragma once

#include "view/sql/tables.h"

// If in doubt, *ret is ALL_TABLES. It fails if `text` would fail whatever the tables held.
MUST_USE struct error *find_needed_tables(const char *text, table_set *ret);
