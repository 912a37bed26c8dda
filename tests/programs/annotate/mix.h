static inline __attribute__((always_inline)) unsigned long mix(unsigned long x)
{
	for (volatile int round = 0; round < 8; round++) // rounds
		x = x * x + 7; // mixes
	return x;
}
