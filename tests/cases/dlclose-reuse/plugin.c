/* Built twice, with different names, frame sizes and running times. */
#include "../burn.h"

#ifndef MS /* for tools that read this file without its build command */
#define MS 1
#define PAD 1
#endif

KEEP void SPIN(void)
{
	BURN_MS(MS);
}

KEEP int ENTRY(void)
{
	volatile char pad[PAD];
	pad[0] = 1;
	SPIN();
	return pad[0] * MS;
}
