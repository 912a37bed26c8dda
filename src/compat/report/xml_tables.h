// The tables that end opreport's XML: the functions, their sampled addresses and their code.
#pragma once

#include "compat/report/xml_writer.h"

void xml_put_tables(const struct xml *xml);
