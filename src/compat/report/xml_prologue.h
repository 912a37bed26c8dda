// The start of opreport's XML: the machine, the options, the events and the columns.
#pragma once

#include "compat/report/xml_writer.h"

void xml_put_prologue(const struct xml *xml);
