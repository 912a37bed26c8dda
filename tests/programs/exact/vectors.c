// AVX-512 with masks and relative operands, while signals come.
#include <immintrin.h>
#include <signal.h>
#include <sys/time.h>

#include "../../cases/burn.h"

static volatile __m512i steps = { 1, 2, 3, 4, 5, 6, 7, 8 };

static KEEP void on_tick(int number)
{
	__asm__ volatile("vpbroadcastd %0, %%zmm0" : : "r"(number) : "xmm0");
}

__attribute__((target("avx512f"))) int main(void)
{
	__m512i sum = _mm512_setzero_si512();
	signal(SIGALRM, on_tick);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 500 }, { 0, 500 } }, NULL);
	for (int i = 0; i < 1000000; i++) {
		sum = _mm512_mask_add_epi64(sum, (__mmask8)i, _mm512_rol_epi64(sum, 3), steps);
		__asm__("vpxorq %1, %0, %0" : "+v"(sum) : "m"(steps));
	}
	printf("%lld\n", _mm512_reduce_add_epi64(sum));
}
