// TODO
#include "cli/cli.h"

int command_diff(int argc UNUSED, char **argv UNUSED)
{
	return 1;
}
