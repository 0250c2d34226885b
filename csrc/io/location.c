#include "io/location.h"

#include "base/text.h"

#define SEPARATORS "/\\"

enum { MOST_DETOURS = 8 };

typedef struct Bounds {
    Arena *arena;
    const char *folder;      /* where the model is named */
    const char *real_folder; /* where it lies, if it is a link */
} Bounds;

/* Windows' forms count everywhere, so that a model which passes here is safe there too. */
static bool is_absolute(const char *location) {
    bool has_drive = location[0] && location[1] == ':' && strspn(location + 2, SEPARATORS);
    return has_drive || strspn(location, SEPARATORS);
}

static bool climbs_out(const char *location, const char *separators) {
    long depth = 0;
    for (const char *part = location; *part && depth >= 0; part += strspn(part, separators)) {
        size_t length = strcspn(part, separators);
        if (length == 2 && after_prefix(part, ".."))
            depth--;
        else if (length != 1 || *part != '.')
            depth++;
        part += length;
    }
    return depth < 0;
}

/* A repository's files are links from <repository>/snapshots into <repository>/blobs. Large ones
 * link on to <cache>/blobs/xx, which any model in that cache may use. */
static bool is_in_hugging_face_cache(const Bounds *bounds, const char *path) {
    Arena *arena = bounds->arena;
    const char *parent = path_folder(arena, path), *above = path_folder(arena, parent);
    if (same_string(path_name(parent), "blobs") &&
        !same_string(bounds->folder, bounds->real_folder) &&
        path_is_inside(bounds->folder, path_join(arena, above, "snapshots")))
        return true;
    FileStatus marker;
    return path_is_inside(bounds->folder, path_folder(arena, above)) &&
           sys_status(path_join(arena, above, ".huggingface-shared-blobs"), false, &marker);
}

static bool is_within(const char *path, const char *folder) {
    return same_string(path, folder) || path_is_inside(path, folder);
}

static bool is_allowed(const Bounds *bounds, const char *path) {
    return is_within(path, bounds->folder) || is_within(path, bounds->real_folder) ||
           is_in_hugging_face_cache(bounds, path);
}

/* A step at a time, so that nothing is looked up in a folder outside. */
static Located walk(const Bounds *bounds, const char *folder, const char *location) {
    Text path = {.arena = bounds->arena};
    text_add(&path, folder);
    int detours = 0;
    bool is_direct = true;
    for (const char *part = location; *part; part += strspn(part, PATH_SEPARATORS)) {
        size_t length = strcspn(part, PATH_SEPARATORS);
        if (!strchr(PATH_SEPARATORS, path.data[path.length - 1]))
            text_append(&path, PATH_SEPARATORS, 1);
        text_append(&path, part, length);
        part += length;
        FileStatus status;
        if (!sys_status(path.data, false, &status))
            return (Located){.problem = arena_string(bounds->arena, sys_error())};
        const char *name = path_name(path.data);
        /* Windows drops dots and spaces from the end of a name, so ".. " may climb too. */
        if (status.kind != FILE_LINK && name[strspn(name, ". ")])
            continue;
        if (++detours > MOST_DETOURS)
            return (Located){.problem = "the path has too many links and dots"};
        is_direct &= status.kind != FILE_LINK;
        const char *real = sys_resolve(bounds->arena, path.data);
        if (!real || !is_allowed(bounds, real))
            return (Located){.problem = "a link leads outside the model's folder, or to nothing"};
        path.length = 0;
        text_add(&path, real);
    }
    return (Located){.path = path.data, .is_direct = is_direct};
}

Located locate_data_file(Arena *arena, const char *model, const char *location) {
    if (is_absolute(location))
        return (Located){.problem = "the path must be relative to the model's folder"};
    if (climbs_out(location, "/") || climbs_out(location, SEPARATORS))
        return (Located){.problem = "it lies outside the model's folder"};
    if (!*path_name(location))
        return (Located){.problem = "the path names a folder"};
    const char *target = sys_resolve(arena, model);
    Bounds bounds = {arena, path_folder(arena, model), path_folder(arena, target ? target : model)};
    Located beside_name = walk(&bounds, bounds.folder, location);
    if (beside_name.path || same_string(bounds.folder, bounds.real_folder))
        return beside_name;
    Located beside_target = walk(&bounds, bounds.real_folder, location);
    beside_target.is_direct = false;
    return beside_target.path ? beside_target : beside_name;
}
