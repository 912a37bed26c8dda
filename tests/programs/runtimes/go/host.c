// Loads cgo/ as a library, and calls its Go code. Usage: host LIBRARY MILLISECONDS
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
	if (!library)
		return 1;
	void (*go_middle)(int) = (void (*)(int))dlsym(library, "goMiddle");
	go_middle((int)strtol(argv[2], NULL, 10));
	return 0;
}
