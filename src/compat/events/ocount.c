// TODO
#include "compat/tool.h"

int command_ocount(int argc UNUSED, char **argv UNUSED)
{
	return EXIT_FAILURE;
}
