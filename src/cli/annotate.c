// TODO
#include "cli/cli.h"

int command_annotate(int argc UNUSED, char **argv UNUSED)
{
	return 1;
}
