// TODO
#include "compat/tool.h"

int command_operf(int argc UNUSED, char **argv UNUSED)
{
	return EXIT_FAILURE;
}
