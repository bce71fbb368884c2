/* Idle queues, the least recently used first. The GIL guards them. */
#include "native.h"

enum { MOST_IDLE = 32 };

typedef struct {
    queue_key key;
    tilemm_queue *queue;
} idle_queue;

static idle_queue idle[MOST_IDLE];
static int idle_count;

static tilemm_queue *remove_idle(int index) {
    tilemm_queue *queue = idle[index].queue;
    memmove(&idle[index], &idle[index + 1], (size_t)(--idle_count - index) * sizeof *idle);
    return queue;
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
    return status;
}

void return_queue(const queue_key *key, tilemm_queue *queue) {
    if (idle_count == MOST_IDLE) tilemm_close(remove_idle(0));
    idle[idle_count++] = (idle_queue){*key, queue};
}

/* A framework may have destroyed a wrapped stream since, so its device is trimmed through the default stream. */
tilemm_status trim_queues(void) {
    tilemm_status status = TILEMM_OK;
    while (idle_count && status == TILEMM_OK) {
        const queue_key key = idle[0].key;
        tilemm_queue *queue = remove_idle(0);
        if (key.wraps_stream) {
            tilemm_close(queue);
            queue = NULL;
            status = tilemm_wrap(key.device, NULL, &queue);
        }
        PyThreadState *thread = PyEval_SaveThread();
        if (status == TILEMM_OK) status = tilemm_trim(queue);
        tilemm_close(queue);
        PyEval_RestoreThread(thread);
    }
    return status;
}
