// TODO
#include "compat/tool.h"

int command_opannotate(int argc UNUSED, char **argv UNUSED)
{
	return EXIT_FAILURE;
}
