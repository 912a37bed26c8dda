#include "view/top/terminal_restore.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/file.h"

static struct {
	_Atomic bool is_armed;
	int fd;
	struct termios modes;
	const char *sequence;
	const char *_Atomic exit_message;
	struct sigaction old_actions[NSIG];
} saved;

static void restore(void)
{
	if (!atomic_exchange(&saved.is_armed, false))
		return;
	const char *words = saved.exit_message ?: "";
	tcsetattr(saved.fd, TCSANOW, &saved.modes);
	file_write_all(saved.fd, saved.sequence, strlen(saved.sequence));
	file_write_all(saved.fd, words, strlen(words));
}

static void restore_and_die(int number)
{
	restore();
	sigaction(number, &saved.old_actions[number], NULL);
	raise(number);
}

void terminal_restore_install(void)
{
	static const int fatal[] = { SIGABRT, SIGALRM, SIGBUS,	SIGFPE,	 SIGILL, SIGSEGV,
				     SIGSYS,  SIGTRAP, SIGUSR1, SIGUSR2, SIGXCPU };
	struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_ONSTACK };
	array_for_each(number, fatal) {
		sigaction(*number, NULL, &saved.old_actions[*number]);
		if (saved.old_actions[*number].sa_handler != SIG_IGN)
			sigaction(*number, &action, NULL);
	}
	atexit(restore);
	at_quick_exit(restore);
}

void terminal_restore_arm(int fd, const struct termios *modes, const char *sequence)
{
	saved.fd = fd;
	saved.modes = *modes;
	saved.sequence = sequence;
	saved.is_armed = true;
}

void terminal_restore_disarm(void)
{
	saved.is_armed = false;
}

void terminal_restore_set_message(const char *text)
{
	saved.exit_message = text;
}
