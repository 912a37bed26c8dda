#include "cli/signals.h"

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

// Of the fatal signals, it leaves out only those that stand for a crash and dump core.
struct error *signals_init(struct signals *signals)
{
	static const int wanted[] = { SIGHUP,  SIGINT,	  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
				      SIGALRM, SIGVTALRM, SIGPROF, SIGIO,   SIGPWR,  SIGSTKFLT,
				      SIGXCPU, SIGTSTP,	  SIGCONT, SIGCHLD };
	sigset_t set;
	sigemptyset(&set);
	array_for_each(number, wanted)
		add_unless_ignored(&set, *number);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		add_unless_ignored(&set, number);
	*signals = (struct signals){ .fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK) };
	if (signals->fd < 0)
		return error_create(errno, NULL, "cannot watch for signals: %m");
	sigprocmask(SIG_BLOCK, &set, NULL);
	// A write that cannot be done then fails, and we can say why.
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
			signals->quit_is_ours = !is_for_command(signals->quit);
			signals->quit_was_shared =
				info.ssi_code == SI_KERNEL && !signals->quit_is_ours;
			signals->quit_was_typed =
				signals->quit_was_shared && signals->quit != SIGHUP;
		}
	}
}

void signals_forget_quit(struct signals *signals)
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
