// Names and paths come from the target, so they may hold any bytes. These functions append them in
// a form that cannot be mistaken for markup or control codes in each kind of output. The result is
// always valid UTF-8.
#pragma once

#include "base/buffer.h"

// For a terminal or a line-based file: control characters, direction overrides and bytes that are
// not UTF-8 become \xNN.
void escape_text(struct buffer *out, const char *text);

// The same for the inside of a quoted string, which may hold NULs: \n, \r, \t, \0, \" and \\ are as
// in C.
void escape_bytes(struct buffer *out, const void *bytes, size_t size);

// For the text or a quoted attribute of XML or HTML: as escape_text(), with entities for markup.
// U+FFFE and U+FFFF, which XML forbids, become \xNN too.
void escape_xml(struct buffer *out, const char *text);

// For the inside of a JSON string. A byte that is not UTF-8 becomes the four characters \xNN.
void escape_json_bytes(struct buffer *out, const void *bytes, size_t size);

// A CSV field, quoted if need be. A leading character that would start a spreadsheet formula gets
// an apostrophe before it.
void escape_csv(struct buffer *out, const char *text);

// A word that a POSIX shell reads back as `text`. It is not made safe for a terminal.
void escape_shell(struct buffer *out, const char *text);
// The same for each of `words`, which end with NULL, with spaces between them.
void escape_shell_words(struct buffer *out, char *const words[]);
