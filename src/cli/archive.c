// TODO
#include "cli/cli.h"

int command_archive(int argc UNUSED, char **argv UNUSED)
{
	return 1;
}
