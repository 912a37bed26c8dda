#include "run/signals.h"

#include <signal.h>
#include <sys/signalfd.h>

// The signals by which a user ends a command, and which a wrapper passes on.
static bool is_for_command(int number)
{
	return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

static void add_unless_ignored(sigset_t *set, int number)
{
	struct sigaction inherited;
	if (sigaction(number, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
		sigaddset(set, number);
}

static void add_signals_of_command(sigset_t *set)
{
	static const int wanted[] = { SIGHUP,  SIGINT,	  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
				      SIGALRM, SIGVTALRM, SIGPROF, SIGIO,   SIGPWR,  SIGSTKFLT,
				      SIGXCPU, SIGTSTP,	  SIGCONT, SIGCHLD };
	array_for_each(number, wanted)
		add_unless_ignored(set, *number);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		add_unless_ignored(set, number);
}

struct error *signals_init(struct signals *signals, enum signal_set which)
{
	sigset_t set;
	sigemptyset(&set);
	if (which == SIGNALS_OF_COMMAND) {
		add_signals_of_command(&set);
	} else {
		sigaddset(&set, SIGINT);
		sigaddset(&set, SIGTERM);
	}
	if (which == SIGNALS_OF_FOREGROUND_DAEMON)
		sigaddset(&set, SIGHUP);
	if (which == SIGNALS_OF_DAEMON)
		signal(SIGHUP, SIG_IGN);
	*signals = (struct signals){ .fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK) };
	if (signals->fd < 0)
		return error_create(errno, NULL, "cannot watch for signals: %m");
	sigprocmask(SIG_BLOCK, &set, NULL);
	// A write to a closed pipe or past the file size limit then fails with a cause to report.
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return NULL;
}

void signals_deinit(struct signals *signals)
{
	fd_cleanup(&signals->fd);
}

void signals_read(struct signals *signals)
{
	struct signalfd_siginfo info;
	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGTSTP || info.ssi_signo == SIGCONT) {
			signals->suspend = info.ssi_signo == SIGTSTP;
		} else if (info.ssi_signo != SIGCHLD && !signals->quits++) {
			signals->quit = (int)info.ssi_signo;
			signals->quit_ends_only_measuring = !is_for_command(signals->quit);
			signals->target_got_quit =
				info.ssi_code == SI_KERNEL && !signals->quit_ends_only_measuring;
			signals->quit_was_typed =
				signals->target_got_quit && signals->quit != SIGHUP;
		}
	}
}

void signals_clear_quit(struct signals *signals)
{
	*signals = (struct signals){ .fd = signals->fd, .suspend = signals->suspend };
}

void signals_suspend(struct signals *signals)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	signals->suspend = false;
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}
