// TODO
#include "compat/tool.h"

int command_oparchive(int argc UNUSED, char **argv UNUSED)
{
	return EXIT_FAILURE;
}
