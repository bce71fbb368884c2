/* Idle queues, the least recently used first. The GIL guards them. */
#include "native.h"

enum { MOST_IDLE = 32, MOST_DEVICES = 256 };

typedef struct {
    queue_key key;
    tilemm_queue *queue;
} idle_queue;

static idle_queue idle[MOST_IDLE];
static int idle_count;

/* A CUDA device keeps its pool of scratch when its last queue has gone. */
static bool was_used[MOST_DEVICES];

static tilemm_queue *remove_idle(int index) {
    tilemm_queue *queue = idle[index].queue;
    memmove(&idle[index], &idle[index + 1], (size_t)(--idle_count - index) * sizeof *idle);
    return queue;
}

static void note_device(tilemm_queue *queue) {
    static const char prefix[] = "cuda:";
    tilemm_device_info info = {.size = sizeof info};
    if (tilemm_get_queue(queue, &info) != TILEMM_OK || strncmp(info.id, prefix, strlen(prefix)) != 0) return;
    const unsigned long number = strtoul(info.id + strlen(prefix), NULL, 10);
    if (number < MOST_DEVICES) was_used[number] = true;
}

tilemm_status take_queue(const queue_key *key, tilemm_queue **queue) {
    for (int index = idle_count; index-- > 0;) {
        const queue_key *kept = &idle[index].key;
        if (kept->stream != key->stream || kept->wraps_stream != key->wraps_stream ||
            strcmp(kept->device, key->device) != 0)
            continue;
        *queue = remove_idle(index);
        return TILEMM_OK;
    }
    PyThreadState *thread = PyEval_SaveThread(); /* starting a driver takes a while */
    const tilemm_status status =
        key->wraps_stream ? tilemm_wrap(key->device, key->stream, queue) : tilemm_open(key->device, queue);
    PyEval_RestoreThread(thread);
    if (status == TILEMM_OK) note_device(*queue);
    return status;
}

void return_queue(const queue_key *key, tilemm_queue *queue) {
    if (idle_count == MOST_IDLE) tilemm_close(remove_idle(0));
    idle[idle_count++] = (idle_queue){*key, queue};
}

/* A framework may have destroyed a wrapped stream since, so the device is reached through its default stream. */
static tilemm_status trim_cuda_device(int number) {
    char name[32];
    snprintf(name, sizeof name, "cuda:%d", number);
    tilemm_queue *queue = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tilemm_status status = tilemm_wrap(name, NULL, &queue);
    if (status == TILEMM_OK) status = tilemm_trim(queue);
    tilemm_close(queue);
    PyEval_RestoreThread(thread);
    return status;
}

tilemm_status trim_devices(void) {
    while (idle_count) tilemm_close(remove_idle(0));
    tilemm_status status = tilemm_trim(NULL);
    for (int number = 0; number < MOST_DEVICES && status == TILEMM_OK; number++)
        if (was_used[number]) status = trim_cuda_device(number);
    return status;
}
