// TODO
#include "compat/tool.h"

int command_opcontrol(int argc UNUSED, char **argv UNUSED)
{
	return EXIT_FAILURE;
}
