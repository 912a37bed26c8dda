// Folded stacks; see view/flame/folded.h.
#include "view/flame/folded.h"
#include "view/export/common.h"
#include "view/export/writer.h"

struct error *folded_write(struct output *out, const struct profile *profile, struct buffer *notes)
{
	AUTO(resampled_free) struct resampled resampled = resample(profile, true);
	folded_put(out, &resampled.profile);
	export_note_weights(notes, &resampled);
	return NULL;
}
