/* Threads that each check, fix and save the same models, for ThreadSanitizer to watch.
 * They save to one path, and all must get the same results. */
#include <pthread.h>
#include <stdio.h>

#include "onnxfix.h"

enum { THREADS = 4 };

static const char *const settings[][3] = {
    {NULL}, {"opset=11", NULL}, {"target=tensorrt:8.2", NULL}, {"target=rknn", "opset=13", NULL}};

typedef struct Job {
    char **paths;
    unsigned long digest; /* of every status, finding and change */
    int saves, failed_saves;
} Job;

static void note(Job *job, const char *text) {
    while (*text)
        job->digest = job->digest * 31 + (unsigned char)*text++;
}

static void process(Job *job, const char *path, const char *const *options) {
    onnxfix_model *model = onnxfix_new();
    if (onnxfix_load(model, path) == ONNXFIX_OK && onnxfix_check(model, NULL) == ONNXFIX_OK &&
        onnxfix_fix(model, options) == ONNXFIX_OK) {
        onnxfix_status status = onnxfix_save(model, "threads.out", ONNXFIX_LAYOUT_EXTERNAL);
        job->saves += status == ONNXFIX_OK;
        job->failed_saves += status == ONNXFIX_CANNOT_WRITE;
    }
    note(job, onnxfix_error(model));
    for (size_t i = 0; onnxfix_finding_at(model, i); i++)
        note(job, onnxfix_finding_at(model, i)->message);
    for (size_t i = 0; onnxfix_change_at(model, i); i++)
        note(job, onnxfix_change_at(model, i)->name);
    onnxfix_free(model);
}

static void *work(void *argument) {
    Job *job = argument;
    for (char **path = job->paths; *path; path++)
        for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
            process(job, *path, settings[i]);
    return NULL;
}

int main(int count, char **arguments) {
    pthread_t threads[THREADS];
    Job jobs[THREADS];
    for (int i = 0; i < THREADS; i++) {
        jobs[i] = (Job){.paths = arguments + 1};
        if (pthread_create(&threads[i], NULL, work, &jobs[i]) != 0)
            return 2;
    }
    int failures = 0;
    for (int i = 0; i < THREADS; i++) {
        (void)pthread_join(threads[i], NULL);
        failures += jobs[i].digest != jobs[0].digest || !jobs[i].saves || jobs[i].failed_saves;
    }
    printf("%d threads, %d models, %d saves each, %d failures\n", THREADS, count - 1, jobs[0].saves,
           failures);
    return failures != 0;
}
