// Reads /dev/zero a fixed number of times, under a frame that is larger than the kernel's copy of
// a stack.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define FRAME_SIZE (160 << 10)
#define READS 40000

int main(void)
{
	static char block[1 << 20];
	char frame[FRAME_SIZE];
	memset(frame, 0, sizeof(frame));
	int fd = open("/dev/zero", O_RDONLY);
	for (int i = 0; i < READS; i++) {
		if (read(fd, block, sizeof(block)) != sizeof(block))
			return 1;
	}
	return read(fd, frame, 1) != 1;
}
