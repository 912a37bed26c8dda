// TODO
#include "cli/cli.h"

int command_sql(int argc UNUSED, char **argv UNUSED)
{
	return 1;
}
