// One request and one reply, over sockets that the test itself listens on.
#include <sys/stat.h>

#include "../unit.h"
#include "run/control/socket.h"

static char *own_address(void)
{
	return xasprintf("@sonde-unit-test/%d", getpid());
}

static void exchange(const char *address)
{
	AUTO_CLOSE int listener = control_listen(address);
	AUTO_CLOSE int fd = control_connect(address, 0);
	assert_int_equal(control_peer(fd).pid, getpid());
	control_send(fd, "ping");
	struct control_request request;
	assert_ok(control_accept(listener, 0, &request));
	assert_string_equal(request.text, "ping");
	control_send(request.client, "pong");
	close(request.client);
	AUTO_FREE char *reply = control_receive(fd);
	assert_string_equal(reply, "pong");
	assert_null(control_receive(fd));
}

TEST(an_abstract_socket_carries_a_request_and_its_reply)
{
	AUTO_FREE char *address = own_address();
	exchange(address);
	assert_int_equal(control_connect(address, 0), -ECONNREFUSED);
}

TEST(a_socket_file_does_too_and_is_private)
{
	char folder[] = "/tmp/sonde-unit-XXXXXX";
	assert_non_null(mkdtemp(folder));
	AUTO_FREE char *path = xasprintf("%s/socket", folder);
	exchange(path);
	struct stat st;
	assert_int_equal(stat(path, &st), 0);
	assert_int_equal(st.st_mode & 077, 0);
	unlink(path);
	rmdir(folder);
}

TEST(no_client_and_a_silent_one_give_an_empty_request)
{
	AUTO_FREE char *address = own_address();
	AUTO_CLOSE int listener = control_listen(address);
	struct control_request request = { .text = "stale" };
	assert_ok(control_accept(listener, 0, &request));
	assert_int_equal(request.client, -1);
	assert_string_equal(request.text, "");

	AUTO_CLOSE int fd = control_connect(address, 0);
	assert_ok(control_accept(listener, 1, &request));
	assert_string_equal(request.text, "");
	// The reply arrives, though the listener closes with a late request unread.
	control_send(fd, "late");
	control_send(request.client, "no");
	close(request.client);
	AUTO_FREE char *reply = control_receive(fd);
	assert_string_equal(reply, "no");
}

TEST(a_request_is_whole_or_refused)
{
	AUTO_FREE char *address = own_address();
	AUTO_CLOSE int listener = control_listen(address);
	for (size_t extra = 0; extra < 2; extra++) {
		AUTO_FREE char *text =
			xasprintf("%*s", (int)(CONTROL_LONGEST_REQUEST + extra), "x");
		AUTO_CLOSE int fd = control_connect(address, 0);
		control_send(fd, text);
		struct control_request request;
		AUTO(error_cleanup) struct error *err = control_accept(listener, 0, &request);
		assert_int_equal(err ? err->code : 0, extra ? E2BIG : 0);
		assert_string_equal(request.text, extra ? "" : text);
		close(request.client);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_abstract_socket_carries_a_request_and_its_reply),
		cmocka_unit_test(a_socket_file_does_too_and_is_private),
		cmocka_unit_test(no_client_and_a_silent_one_give_an_empty_request),
		cmocka_unit_test(a_request_is_whole_or_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
