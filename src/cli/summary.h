// What a command says of the capture that it has just made.
#pragma once

// Reads a finished capture, and prints at most ten lines about it on stderr. It leaves out the
// notes, which the recorder has printed already.
void print_record_summary(const char *path);
