// Exports what a release of V8 does, but with a version that sonde cannot know.
#include "../../cases/burn.h"

int v8dbg_SystemPointerSize = 8;
int major_version __asm__("_ZN2v88internal7Version6major_E") = 99;
int minor_version __asm__("_ZN2v88internal7Version6minor_E") = 1;

KEEP void run_script(void)
{
	BURN_MS(100);
}

int main(void)
{
	run_script();
	return 0;
}
