/* Saving, so that the destination holds a whole model at every moment.
 *
 * All files are written out of sight first. Then, with the folder locked against other saves, they
 * are put in place, each on the disk before the one that depends on it.
 */
#include <errno.h>
#include <inttypes.h>

#include "io/write.h"

enum {
    MAX_NAME_BYTES = 255,
    /* Saves hold the lock for a few renames, but so may another program, as in `flock . make`. */
    SECONDS_FOR_HELPFUL_LOCK = 5,
    SECONDS_FOR_NEEDED_LOCK = 60
};

/* What was at a path when we looked. */
typedef struct Sighting {
    bool exists;
    FileStatus status;
} Sighting;

typedef struct Saver {
    Writer writer;
    Document *document;
    Unfinished *unfinished;
    const char *given, *path; /* the destination, and where it leads if it is a link */
    bool is_origin;           /* the model was loaded from there */
    bool may_replace_data, is_locked_out;
    Sighting old, old_data;

    Staged *model, *data;  /* `data` is NULL if there is none to write */
    const char *data_path; /* which `model` names */
    bool replaces_data;    /* otherwise its name is free, or taken by the very same bytes */
    bool is_data_there;
    Staged *interim_model, *data_copy; /* see `put_both` */
    const char *interim_data_path;
} Saver;

_Noreturn static void fail(const Saver *saver, const char *path, const char *problem) {
    fail_to_write(saver->document, path, problem);
}

static Sighting look_at(const Saver *saver, const char *path, bool follow_links) {
    Sighting seen = {0};
    seen.exists = sys_status(path, follow_links, &seen.status);
    if (!seen.exists && errno != ENOENT)
        fail(saver, path, sys_error());
    return seen;
}

static bool is_still(const Saver *saver, const char *path, bool follow_links, Sighting then) {
    Sighting now = look_at(saver, path, follow_links);
    return now.exists == then.exists && file_is_unchanged(&then.status, &now.status);
}

/* The destination */

static bool is_source(const Saver *saver) {
    const Document *document = saver->document;
    if (!document->location)
        return false;
    const char *folder =
        sys_resolve(document->scratch, path_folder(document->scratch, saver->given));
    if (!folder)
        fail(saver, saver->given, sys_error());
    return same_string(path_join(document->scratch, folder, path_name(saver->given)),
                       document->location);
}

static bool leads_to_source(const Saver *saver) {
    const Document *document = saver->document;
    const char *source =
        document->location ? sys_resolve(document->scratch, document->location) : NULL;
    return source && same_string(source, sys_resolve(document->scratch, saver->given));
}

/* The data file of the source model that is, or was, at `path`. */
static const Source *weights_at(const Saver *saver, const char *path) {
    const Store *store = &saver->document->store;
    const char *resolved = sys_resolve(saver->document->scratch, path);
    FileStatus status;
    if (!resolved || !sys_status(path, true, &status))
        return NULL;
    for (size_t i = 0; i < store->blobs.count; i++) {
        const Source *source = store->blobs.items[i]->source;
        if (store->blobs.items[i]->external && source &&
            (file_is_unchanged(&source->status, &status) || same_string(source->path, resolved)))
            return source;
    }
    return NULL;
}

static bool holds_own_weights(const Saver *saver, const char *path) {
    const Source *source = weights_at(saver, path);
    return source && store_is_at_path(source);
}

static void refuse_unless_replaceable(const Saver *saver, const char *path, Sighting seen) {
    if (seen.status.kind == FILE_FOLDER)
        fail(saver, path, "it is a folder");
    if (seen.status.kind != FILE_LINK && !sys_may_write(path))
        fail(saver, path, sys_error());
}

static void examine_destination(Saver *saver, bool in_place) {
    const char *given = saver->given;
    saver->is_origin = in_place;
    saver->old = look_at(saver, given, true);
    if (!saver->old.exists)
        return;
    saver->is_origin = in_place || leads_to_source(saver);
    refuse_unless_replaceable(saver, given, saver->old);
    /* A completed name in a shell is easily that of the data file. */
    if (!in_place && holds_own_weights(saver, given))
        fail(saver, given, "it holds the weights of the source model; name another output");
    if (saver->old.status.kind != FILE_REGULAR ||
        look_at(saver, given, false).status.kind != FILE_LINK)
        return;
    if (in_place)
        fail(saver, given, "it is a symbolic link, perhaps into a cache; name another output");
    saver->path = sys_resolve(saver->document->scratch, given);
    if (!saver->path)
        fail(saver, given, sys_error());
}

static const FileStatus *status_when_loaded(const Document *document) {
    Source *const *source = document->store.sources.items;
    while ((*source)->path != document->path)
        source++;
    return &(*source)->status;
}

/* Whether saving would undo what another has saved since we loaded the model. */
static bool is_overtaken(const Saver *saver, Sighting now) {
    const Document *document = saver->document;
    if (!saver->is_origin || !now.exists)
        return false;
    const FileStatus *known = document->is_saved ? &document->saved : status_when_loaded(document);
    return !file_is_unchanged(known, &now.status) || !kept_data_is_in_place(&saver->writer);
}

static bool is_data_overtaken(const Saver *saver) {
    if (!saver->is_origin || !saver->replaces_data || saver->document->is_saved)
        return false;
    const Source *source = weights_at(saver, saver->data_path);
    return source && !store_is_at_path(source);
}

_Noreturn static void fail_overtaken(const Saver *saver) {
    fail(saver, saver->given,
         "another program has changed it since it was loaded; load it again, or name another "
         "output");
}

/* The name of the data file */

static const char *tagged_data_path(const Saver *saver, uint64_t tag) {
    const char *name = path_name(saver->given);
    size_t length = strlen(name), room = MAX_NAME_BYTES - strlen(".0123456789abcdef.data");
    if (length > room)
        for (length = room; length && (name[length] & 0xC0) == 0x80;) /* whole characters */
            length--;
    return arena_format(saver->document->arena, "%.*s.%016" PRIx64 ".data",
                        (int)((size_t)(name - saver->given) + length), saver->given, tag);
}

static void consider_data_path(Saver *saver, const char *path) {
    saver->data_path = path;
    saver->old_data = look_at(saver, path, false);
}

static bool take_usual_data_path(Saver *saver) {
    if (saver->is_locked_out || strlen(path_name(saver->given)) + strlen(".data") > MAX_NAME_BYTES)
        return false;
    consider_data_path(saver, arena_format(saver->document->arena, "%s.data", saver->given));
    bool is_taken = saver->old_data.exists;
    /* Another model may share an existing data file. */
    if (!saver->may_replace_data)
        return !is_taken && !saver->old.exists;
    saver->is_data_there = is_taken && staged_equals(saver->data, saver->data_path);
    if (is_taken && !saver->is_data_there) {
        /* A model that was renamed goes on naming the data file of its old name. */
        if (!saver->is_origin && holds_own_weights(saver, saver->data_path))
            return false;
        refuse_unless_replaceable(saver, saver->data_path, saver->old_data);
    }
    saver->replaces_data = !saver->is_data_there;
    return true;
}

static void choose_data_path(Saver *saver) {
    saver->replaces_data = saver->is_data_there = false;
    if (take_usual_data_path(saver))
        return;
    uint64_t tag = staged_hash(saver->data);
    do {
        consider_data_path(saver, tagged_data_path(saver, tag++));
        saver->is_data_there =
            saver->old_data.exists && staged_equals(saver->data, saver->data_path);
    } while (saver->old_data.exists && !saver->is_data_there);
}

/* Writing out of sight */

static const char *model_to_resemble(const Saver *saver) {
    return saver->old.exists ? saver->path : NULL;
}

static Staged *stage_model(Saver *saver, const char *data_path) {
    Staged *staged =
        staged_create(saver->document, saver->unfinished, saver->path, model_to_resemble(saver));
    write_model(&saver->writer, staged, data_path);
    return staged;
}

static void stage_data(Saver *saver) {
    const char *usual = arena_format(saver->document->scratch, "%s.data", saver->given);
    FileStatus status;
    bool replaces =
        saver->may_replace_data && sys_status(usual, false, &status) && status.kind == FILE_REGULAR;
    saver->data = staged_create(saver->document, saver->unfinished, usual,
                                replaces ? usual : model_to_resemble(saver));
    write_data(&saver->writer, saver->data);
}

static bool needs_interim(const Saver *saver) {
    return saver->replaces_data && saver->old.exists;
}

/* Only where an old file is at stake is the wait for the disk worth it. */
static bool is_careful(const Saver *saver) {
    return saver->old.exists || (saver->replaces_data && saver->old_data.exists);
}

/* Does all that takes long, for the folder as it is now. Reuses what it can when called again. */
static void prepare(Saver *saver) {
    saver->old = look_at(saver, saver->path, true);
    const char *named = saver->data_path;
    if (saver->data)
        choose_data_path(saver);
    if (!saver->model || (named && !same_string(named, saver->data_path)))
        saver->model = stage_model(saver, saver->data_path);
    if (!is_careful(saver) || is_overtaken(saver, saver->old))
        return;
    if (saver->data && !saver->is_data_there)
        staged_sync(saver->data);
    staged_sync(saver->model);
    if (saver->data && needs_interim(saver) && !saver->interim_model) {
        saver->interim_data_path = tagged_data_path(saver, sys_nonce());
        saver->interim_model = stage_model(saver, saver->interim_data_path);
        staged_sync(saver->interim_model);
        saver->data_copy = staged_copy(saver->unfinished, saver->data, saver->data->like);
    }
}

static bool is_as_prepared(const Saver *saver) {
    return is_still(saver, saver->path, true, saver->old) &&
           (!saver->data || is_still(saver, saver->data_path, false, saver->old_data));
}

/* Putting in place */

static bool sync_folder_of(const Saver *saver, const Staged *staged) {
    return !is_careful(saver) || sys_sync_folder(staged->folder);
}

/* `is_ours` says that no other save can come to rely on it, so that a failure may remove it. */
static void put_data(const Saver *saver, const char *path, bool is_ours) {
    if (!staged_put(saver->data, path))
        fail(saver, path, sys_error());
    saver->data->provisional = is_ours ? path : NULL;
    if (!sync_folder_of(saver, saver->data))
        fail(saver, path, sys_error());
}

static bool put_model(const Saver *saver, Staged *model) {
    Document *document = saver->document;
    if (!staged_put(model, saver->path))
        return false;
    if (saver->data)
        saver->data->provisional = NULL;
    if (saver->is_origin && sys_status(saver->path, true, &document->saved))
        document->is_saved = true;
    return true;
}

static void replace_model(const Saver *saver, Staged *model) {
    /* Once more, at the last moment, because other programs do not take our lock. */
    if (saver->is_origin && is_overtaken(saver, look_at(saver, saver->path, true)))
        fail_overtaken(saver);
    if (!put_model(saver, model))
        fail(saver, saver->path, sys_error());
}

/* The old model needs the old data file until it is gone, and the new one needs the new under the
 * same name. So an interim model with a data file of its own stands in meanwhile. That file is a
 * copy if there is room for one, because the onnx package refuses data with two hard links. */
static void put_both(Saver *saver) {
    put_data(saver, saver->interim_data_path, true);
    staged_link(saver->data_copy, saver->interim_data_path);
    replace_model(saver, saver->interim_model);
    if (!sync_folder_of(saver, saver->model) || !staged_put(saver->data_copy, saver->data_path) ||
        !sync_folder_of(saver, saver->data) || !put_model(saver, saver->model))
        trap_fail(saver->document->arena->trap, ONNXFIX_CANNOT_WRITE,
                  "cannot write %s: %s; the new model is saved, but with its weights in %s",
                  saver->data_path, sys_error(), saver->interim_data_path);
    if (sync_folder_of(saver, saver->model))
        sys_remove(saver->interim_data_path);
}

static void put_in_place(Saver *saver) {
    if (needs_interim(saver)) {
        put_both(saver);
        return;
    }
    if (saver->data && !saver->is_data_there)
        put_data(saver, saver->data_path, saver->unfinished->is_locked && !saver->old_data.exists);
    else if (saver->data && !sync_folder_of(saver, saver->data))
        fail(saver, saver->data_path, sys_error());
    replace_model(saver, saver->model);
    unfinished_unlock(saver->unfinished);
    /* If this fails, a power cut may bring the old model back, which is whole too. */
    (void)sync_folder_of(saver, saver->model);
}

static void lock_folder(Saver *saver) {
    bool is_needed = saver->data && saver->may_replace_data;
    saver->is_locked_out =
        !unfinished_lock(saver->document, saver->unfinished, saver->model->folder,
                         is_needed ? SECONDS_FOR_NEEDED_LOCK : SECONDS_FOR_HELPFUL_LOCK);
    if (saver->is_locked_out && is_needed)
        fail(saver, saver->given, "another program keeps its folder locked");
}

static void save_files(Saver *saver) {
    prepare(saver);
    /* The last chance to cancel: the wait for the disk may have been long. */
    trap_progress(saver->document->arena->trap, "writing", 1, 1);
    lock_folder(saver);
    if (saver->is_locked_out || !is_as_prepared(saver))
        prepare(saver);
    if (is_data_overtaken(saver))
        fail_overtaken(saver);
    if (!is_overtaken(saver, saver->old)) {
        put_in_place(saver);
        return;
    }
    /* Two runs of the same fix both end well. */
    if ((saver->data && !saver->is_data_there) || !kept_data_is_in_place(&saver->writer) ||
        !staged_equals(saver->model, saver->path))
        fail_overtaken(saver);
    saver->document->saved = saver->old.status;
    saver->document->is_saved = true;
}

const char *document_save(Document *document, Unfinished *unfinished, const char *path,
                          onnxfix_layout layout) {
    Saver saver = {.document = document,
                   .unfinished = unfinished,
                   .given = path,
                   .path = path,
                   .may_replace_data = layout == ONNXFIX_LAYOUT_EXTERNAL};
    Writer *writer = &saver.writer;
    bool in_place = is_source(&saver);
    examine_destination(&saver, in_place);
    plan_inline(writer, document);
    bool keeps_data = in_place && layout == ONNXFIX_LAYOUT_AUTO &&
                      plan_to_keep_external(writer, status_when_loaded(document));
    verify_sources(writer);

    if (saver.old.exists && saver.old.status.kind == FILE_SPECIAL) {
        write_model(writer, staged_open(document, unfinished, path), NULL);
        return NULL;
    }
    bool wants_data =
        layout == ONNXFIX_LAYOUT_EXTERNAL ||
        (layout == ONNXFIX_LAYOUT_AUTO && document->has_external_data && !keeps_data) ||
        skeleton_write(&writer->plan, NULL) > MAX_MESSAGE_BYTES;
    if (wants_data && writer->used.count) {
        plan_to_move_inline(writer);
        stage_data(&saver);
    }
    save_files(&saver);
    return saver.data_path;
}
