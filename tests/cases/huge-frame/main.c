#include "../burn.h"
#include <string.h>

static KEEP void buffer_spin(char *buffer)
{
	(void)buffer;
	BURN_MS(400);
}

static KEEP long hold_buffer(void)
{
	char buffer[256 * 1024];
	long sum = 0;
	memset(buffer, 1, sizeof buffer);
	buffer_spin(buffer);
	for (size_t i = 0; i < sizeof buffer; i++)
		sum += buffer[i];
	return sum;
}

static KEEP long prepare(void)
{
	return hold_buffer();
}

int main(void)
{
	printf("sum %ld\n", prepare());
	return 0;
}
