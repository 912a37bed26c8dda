// TODO
#include "compat/tool.h"

int command_ophelp(int argc UNUSED, char **argv UNUSED)
{
	return EXIT_FAILURE;
}
