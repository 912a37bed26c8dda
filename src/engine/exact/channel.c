#include "engine/exact/channel.h"

#include <errno.h>
#include <sys/socket.h>

#define BATCH_SIZE KIB(64)

struct header {
	uint32_t kind, id, size;
};

union descriptor_room {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

void channel_init(struct exact_channel *channel, int fd)
{
	*channel = (struct exact_channel){ fd, .received_fd = -1 };
}

static void hang_up(struct exact_channel *channel)
{
	AUTO_CLOSE int fd UNUSED = take_fd(&channel->fd);
}

void channel_deinit(struct exact_channel *channel)
{
	hang_up(channel);
	fd_cleanup(&channel->received_fd);
	buffer_free(&channel->out);
	buffer_free(&channel->in);
}

void *channel_add(struct exact_channel *channel, uint32_t kind, uint32_t id, size_t size)
{
	if (channel->out.size >= BATCH_SIZE)
		channel_flush(channel, -1);
	buffer_put(&channel->out, &(struct header){ kind, id, size }, sizeof(struct header));
	void *body = buffer_reserve(&channel->out, size);
	channel->out.size += size;
	return body;
}

void channel_put(struct exact_channel *channel, uint32_t kind, uint32_t id, const void *body,
		 size_t size)
{
	void *room = channel_add(channel, kind, id, size);
	if (size)
		memcpy(room, body, size);
}

static ssize_t send_some(int socket, struct iovec bytes, int fd)
{
	union descriptor_room room = { { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	memcpy(CMSG_DATA(&room.header), &fd, sizeof(fd));
	struct msghdr message = { .msg_iov = &bytes,
				  .msg_iovlen = 1,
				  .msg_control = fd < 0 ? NULL : &room,
				  .msg_controllen = fd < 0 ? 0 : sizeof(room) };
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

void channel_flush(struct exact_channel *channel, int fd)
{
	struct buffer *out = &channel->out;
	for (size_t done = 0; done < out->size && channel_is_open(channel);) {
		ssize_t sent =
			send_some(channel->fd, (struct iovec){ out->data + done, out->size - done },
				  take_fd(&fd));
		if (sent < 0)
			hang_up(channel);
		done += sent;
	}
	out->size = 0;
}

bool channel_next(struct exact_channel *channel, struct channel_message *ret)
{
	struct reader r = reader_at((struct span){ (uint8_t *)channel->in.data, channel->in.size },
				    channel->taken);
	struct header header;
	reader_copy(&r, &header, sizeof(header));
	*ret = (struct channel_message){ header.kind, header.id, reader_slice(&r, header.size) };
	if (!r.overrun)
		channel->taken = channel->in.size - r.left;
	return !r.overrun;
}

static void keep_descriptor(struct exact_channel *channel, const struct cmsghdr *header)
{
	if (!header || header->cmsg_type != SCM_RIGHTS || header->cmsg_len < CMSG_LEN(sizeof(int)))
		return;
	fd_cleanup(&channel->received_fd);
	memcpy(&channel->received_fd, CMSG_DATA(header), sizeof(int));
}

bool channel_read(struct exact_channel *channel, bool waits)
{
	struct buffer *in = &channel->in;
	if (!channel_is_open(channel))
		return false;
	if (channel->taken)
		memmove(in->data, in->data + channel->taken, in->size -= channel->taken);
	channel->taken = 0;

	union descriptor_room room = { 0 };
	struct iovec bytes = { buffer_reserve(in, 2 * BATCH_SIZE), 2 * BATCH_SIZE };
	struct msghdr message = { .msg_iov = &bytes,
				  .msg_iovlen = 1,
				  .msg_control = &room,
				  .msg_controllen = sizeof(room) };
	ssize_t size = TEMP_FAILURE_RETRY(
		recvmsg(channel->fd, &message, MSG_CMSG_CLOEXEC | (waits ? 0 : MSG_DONTWAIT)));
	if (size <= 0) {
		if (!size || errno != EAGAIN)
			hang_up(channel);
		return false;
	}
	keep_descriptor(channel, CMSG_FIRSTHDR(&message));
	in->size += size;
	return true;
}
