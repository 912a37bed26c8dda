#include "view/top/rescue.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/file.h"

static struct {
	_Atomic bool is_armed;
	int fd;
	struct termios modes;
	const char *sequence;
	const char *_Atomic last_words;
	struct sigaction earlier[NSIG];
} rescue;

static void restore(void)
{
	if (!atomic_exchange(&rescue.is_armed, false))
		return;
	const char *words = rescue.last_words ?: "";
	tcsetattr(rescue.fd, TCSANOW, &rescue.modes);
	file_write_all(rescue.fd, rescue.sequence, strlen(rescue.sequence));
	file_write_all(rescue.fd, words, strlen(words));
}

static void restore_and_die(int number)
{
	restore();
	sigaction(number, &rescue.earlier[number], NULL);
	raise(number);
}

void rescue_install(void)
{
	static const int fatal[] = { SIGABRT, SIGALRM, SIGBUS,	SIGFPE,	 SIGILL, SIGSEGV,
				     SIGSYS,  SIGTRAP, SIGUSR1, SIGUSR2, SIGXCPU };
	struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_ONSTACK };
	array_for_each(number, fatal) {
		sigaction(*number, NULL, &rescue.earlier[*number]);
		if (rescue.earlier[*number].sa_handler != SIG_IGN)
			sigaction(*number, &action, NULL);
	}
	atexit(restore);
	at_quick_exit(restore);
}

void rescue_arm(int fd, const struct termios *modes, const char *sequence)
{
	rescue.fd = fd;
	rescue.modes = *modes;
	rescue.sequence = sequence;
	rescue.is_armed = true;
}

void rescue_disarm(void)
{
	rescue.is_armed = false;
}

void rescue_set_last_words(const char *text)
{
	rescue.last_words = text;
}
