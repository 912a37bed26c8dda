// Exports what a release of CPython does, but with a version that sonde cannot know.
#include "../../cases/burn.h"

const unsigned long Py_Version = 0x036300f0;
char PyCode_Type[64];
char _PyRuntime[64] = "?"; // NOLINT(bugprone-reserved-identifier): CPython's name

KEEP void PyEval_EvalCode(void)
{
	BURN_MS(100);
}

int main(void)
{
	PyEval_EvalCode();
	return 0;
}
