#include "../burn.h"
#include <signal.h>
#include <sys/mman.h>

static volatile sig_atomic_t on_alternate;

static KEEP void handler_spin(void)
{
	BURN_MS(400);
}

static KEEP void on_signal(int sig)
{
	stack_t now;
	(void)sig;
	sigaltstack(NULL, &now);
	on_alternate = (now.ss_flags & SS_ONSTACK) != 0;
	handler_spin();
}

static KEEP void send_signal(void)
{
	raise(SIGUSR1);
}

int main(void)
{
	stack_t alt = { .ss_size = 256 * 1024 };
	struct sigaction act = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
	alt.ss_sp =
		mmap(NULL, alt.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(alt.ss_sp != MAP_FAILED);
	CHECK(sigaltstack(&alt, NULL) == 0);
	CHECK(sigaction(SIGUSR1, &act, NULL) == 0);
	send_signal();
	printf("on alternate stack: %d\n", on_alternate);
	return 0;
}
