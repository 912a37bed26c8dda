#include "../burn.h"

static KEEP void compare_spin(void)
{
	BURN_MS(400);
}

static KEEP int compare_values(const void *a, const void *b)
{
	static int calls;
	if (++calls == 3)
		compare_spin();
	return *(const int *)a - *(const int *)b;
}

static KEEP void sort_values(int *v, size_t n)
{
	qsort(v, n, sizeof *v, compare_values);
}

int main(void)
{
	int v[] = { 5, 2, 8, 1, 7, 3, 6, 4 };
	sort_values(v, 8);
	for (int i = 0; i < 8; i++)
		printf("%d%c", v[i], i == 7 ? '\n' : ' ');
	return 0;
}
