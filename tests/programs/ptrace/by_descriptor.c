// by_descriptor FILE ARG...: runs a program through a descriptor that the exec closes.
#include <fcntl.h>
#include <unistd.h>

extern char **environ;

int main(int argc, char **argv)
{
	if (argc > 1)
		fexecve(open(argv[1], O_RDONLY | O_CLOEXEC), argv + 1, environ);
	return 127;
}
