#include "view/web/page.h"

#include "view/export/common.h"
#include "view/web/payload.h"

#define COMPRESSION_LEVEL 4

// The build embeds these. Each module is its name, a newline, its text and a NUL.
extern const char page_modules[], page_style[];
extern const unsigned long page_modules_size, page_style_size;

static const char head[] =
	"<!DOCTYPE html>\n"
	"<html lang=\"en\">\n"
	"<meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:\">\n"
	"<meta name=\"viewport\" content=\"width=device-width\">\n"
	"<link rel=\"icon\" href=\"data:,\">\n"
	"<title>sonde</title>\n";

static void put_base64(struct buffer *out, const void *data, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	const uint8_t *bytes = data;
	for (size_t at = 0; at < size; at += 3) {
		size_t count = MIN(size - at, 3);
		uint32_t group = 0;
		for (size_t i = 0; i < count; i++)
			group |= bytes[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			buffer_putc(out, i <= count ? digits[group >> (18 - 6 * i) & 63] : '=');
	}
}

// A page from file:// may not fetch modules, so an import map gives each name a data: URL.
static void put_modules(struct buffer *out)
{
	buffer_puts(out, "<script type=\"importmap\">");
	struct json json = json_start(out, JSON_SPACED);
	json_object(&json, "imports");
	json_multiline(&json);
	for (const char *name = page_modules; name < page_modules + page_modules_size;
	     name += strlen(name) + 1) {
		const char *text = strchr(name, '\n') + 1;
		AUTO_FREE char *key = xasprintf("sonde/%.*s", (int)(text - 1 - name), name);
		AUTO_BUFFER struct buffer url = { 0 };
		buffer_puts(&url, "data:text/javascript;base64,");
		put_base64(&url, text, strlen(text));
		json_text(&json, key, buffer_text(&url));
	}
	json_end(&json);
	json_end(&json);
	buffer_puts(out, "</script>\n");
}

// The payload is in base64, so no text from the capture can end the script element.
static void put_payload(struct buffer *out, const struct page *page)
{
	AUTO_BUFFER struct buffer payload = { 0 }, packed = { 0 };
	payload_put(&payload, page->resolver, page->diff, page->leaves_out_source);
	export_put_gzipped(&packed, &payload, COMPRESSION_LEVEL);
	buffer_puts(out, "<script id=\"capture\" type=\"application/gzip\">");
	put_base64(out, packed.data, packed.size);
	buffer_puts(out, "</script>\n");
}

void page_write(struct output *out, const struct page *page)
{
	struct buffer *text = &out->text;
	buffer_puts(text, head);
	buffer_printf(text, "<style>\n%.*s</style>\n", (int)page_style_size, page_style);
	put_modules(text);
	buffer_puts(text, "<body>\n<p>Loading. This page needs JavaScript, and a browser from 2023 "
			  "or later.</p>\n");
	put_payload(text, page);
	buffer_puts(text, "<script type=\"module\">import \"sonde/main.js\";</script>\n</html>\n");
}
