// TODO
#include "compat/tool.h"

int command_oprof_start(int argc UNUSED, char **argv UNUSED)
{
	return EXIT_FAILURE;
}
