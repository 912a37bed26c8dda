#include "view/annotate/pack.h"

#include "view/annotate/listing.h"

static void add_binary(struct pack *pack, struct artifacts *artifacts, uint32_t id)
{
	const struct profile_image *image = &artifacts->profile->images.items[id];
	const struct binary_artifact *binary = artifacts_binary(artifacts, id);
	for (size_t part = 0; part < IMAGE_PARTS; part++) {
		struct span bytes =
			binary->image ? image_part(binary->image, part) : (struct span){ 0 };
		if (bytes.size || part == IMAGE_CODE)
			vector_push(pack,
				    (struct pack_file){
					    part == IMAGE_CODE ? PACK_BINARY : PACK_DEBUG,
					    artifacts_part_name(image, part), image->path, bytes,
					    binary->modified_ns, binary->image, binary->problem });
	}
}

// Opens every source file that any listing could need, by listing all the functions that have
// lines.
static void open_sources(struct place_resolver *resolver)
{
	const struct profile *profile = resolver->artifacts->profile;
	place_resolver_spread_runs(resolver);
	AUTO_FREE bool *subjects = xcalloc(profile->functions.count, sizeof(*subjects));
	// These may be of an event other than the one that was loaded.
	vector_for_each(place, &profile->places) {
		subjects[place->function] |= place->file != NULL;
		if (place->file)
			artifacts_source(resolver->artifacts,
					 profile->functions.items[place->function].image,
					 place->file);
	}
	struct listing listing;
	listing_init(&listing, resolver, &(struct listing_request){ subjects });
	listing_deinit(&listing);
}

static void add_source(struct pack *pack, const struct profile *profile,
		       const struct source_artifact *source)
{
	struct span text = { (uint8_t *)source->text.bytes.data, source->text.bytes.size };
	vector_push(pack,
		    (struct pack_file){ PACK_SOURCE,
					artifacts_source_name(&profile->images.items[source->image],
							      source->path),
					source->found ?: source->path, text, source->modified_ns,
					source->found, source->problem });
}

struct pack pack_gather(struct place_resolver *resolver, bool with_sources)
{
	struct artifacts *artifacts = resolver->artifacts;
	struct pack pack = { 0 };
	artifacts_start_downloads(artifacts);
	for (size_t i = 1; i < artifacts->profile->images.count; i++) {
		if (artifacts->profile->images.items[i].kind == CAPTURE_IMAGE_FILE)
			add_binary(&pack, artifacts, i);
	}
	if (with_sources)
		open_sources(resolver);
	vector_for_each(source, &artifacts->sources) {
		if (!(*source)->problem || (*source)->problem->code != ENODATA)
			add_source(&pack, artifacts->profile, *source);
	}
	return pack;
}

void pack_free(struct pack *pack)
{
	vector_for_each(file, pack)
		free(file->name);
	vector_free(pack);
}

struct error *pack_write(const struct pack *pack, const struct artifacts *artifacts,
			 const struct capture *capture, const struct capture_output *out)
{
	TRY(archive_start(out));
	vector_for_each(file, pack) {
		struct archive_member member = { file->name,
						 file->is_packed ? NULL : file->problem->cause,
						 file->modified_ns, file->bytes.size };
		TRY(archive_add(out, &member, file->bytes.data));
	}
	vector_for_each(binary, &artifacts->binaries) {
		if (*binary && (*binary)->image && image_overwritten((*binary)->image))
			return error_create(ESTALE, "try again once the build has finished",
					    "a binary was overwritten while it was being packed");
	}
	return archive_end(out, capture);
}
