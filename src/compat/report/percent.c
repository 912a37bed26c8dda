#include "compat/report/percent.h"

#include <math.h>
#include <stdio.h>

static struct phrase format(double percent, const char *fixed, const char *scientific)
{
	struct phrase phrase = { "      0" };
	if (percent != 0)
		snprintf(phrase.text, sizeof(phrase.text),
			 fabs(percent) > 0.001 ? fixed : scientific, percent);
	if (starts_with(phrase.text, "100."))
		phrase.text[strlen("100.000")] = '\0';
	return phrase;
}

struct phrase op_percent(double percent)
{
	return format(percent, "%7.4f", "%7.1e");
}

struct phrase op_percent_change(double percent)
{
	return format(percent, "%+7.4f", "%+7.1e");
}
