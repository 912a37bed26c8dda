#include "run/control/client.h"

#include "run/control/socket.h"

#define SUSPENSION_POLL_MS 100

// Gives the reply without its first word. The caller frees it.
static struct error *ask(pid_t sonde, const char *request, char **ret)
{
	AUTO_FREE char *address = control_address_of_run(sonde);
	AUTO_CLOSE int fd = control_connect(address, SOCK_NONBLOCK);
	if (fd == -EAGAIN)
		return error_create(EAGAIN, "resume it if it is suspended, or try again",
				    "sonde (pid %d) has too many requests waiting", sonde);
	// Any process can take an abstract name.
	if (fd < 0 || control_peer(fd).pid != sonde)
		return error_create(ESRCH, NULL, "its run has ended");
	control_send(fd, request);
	// A dump can take long, but a sonde that is suspended would never answer.
	while (!control_wait(fd, SUSPENSION_POLL_MS)) {
		if (proc_state(sonde) == 'T')
			return error_create(EAGAIN, "resume it first, as with fg",
					    "sonde (pid %d) is suspended", sonde);
	}
	AUTO_FREE char *reply = control_receive(fd);
	if (!reply || strlen(reply) < strlen("ok "))
		return error_create(ESRCH, NULL, "its run has ended");
	if (!starts_with(reply, "ok "))
		return error_create(EPERM, NULL, "%s", reply + strlen("no "));
	*ret = xstrdup(reply + strlen("ok "));
	return NULL;
}

struct error *control_get_status(const struct control_choice *choice, struct control_status *ret)
{
	AUTO_FREE char *reply = NULL;
	TRY(ask(choice->sonde, "status", &reply));
	char *rest;
	pid_t target = (pid_t)strtol(reply, &rest, 10);
	*ret = (struct control_status){
		.target = choice->named.count ? choice->named.items[0] : target,
		.is_on = starts_with(rest, " on "),
		.command = xstrdup(strchrnul(rest + !!*rest, ' ')),
	};
	return NULL;
}

struct error *control_change(const struct control_choice *choice, const char *request,
			     char **ret_path)
{
	AUTO_BUFFER struct buffer message = { 0 };
	buffer_puts(&message, request);
	for (size_t i = 0; string_equal(request, "kill") && i < choice->named.count; i++)
		buffer_printf(&message, " %d", choice->named.items[i]);
	return ask(choice->sonde, buffer_text(&message), ret_path);
}
