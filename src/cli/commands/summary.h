// The summary with which the commands that make a capture end.
#pragma once

// Reads the finished capture back, and prints view/status/summary.h's lines about it.
void print_record_summary(const char *path);
