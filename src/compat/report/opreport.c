// TODO
#include "compat/tool.h"

int command_opreport(int argc UNUSED, char **argv UNUSED)
{
	return EXIT_FAILURE;
}
