// TODO
#include "compat/tool.h"

int command_opgprof(int argc UNUSED, char **argv UNUSED)
{
	return EXIT_FAILURE;
}
