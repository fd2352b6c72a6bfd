/// The command queue. A thread plays the chip: it runs what has been submitted, in order.
#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "npu.h"

enum { RING_SIZE = 64 };

/// A workload to run, or else a timestamp to take.
typedef struct command {
    const npu_workload* workload;
    const tn_execution* execution;
    uint64_t* time;
} command;

struct tn_queue {
    const npu_device* device;
    pthread_t chip;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    command ring[RING_SIZE];
    // Commands are counted from the queue's creation, and such a count is a fence.
    uint64_t enqueued;
    uint64_t submitted;
    uint64_t done;
    bool closing;
};

static void run_commands(tn_queue* queue, uint64_t first, uint64_t end) {
    const struct timespec latency = {0, queue->device->latency_us * 1000};
    if (latency.tv_nsec) nanosleep(&latency, NULL);
    for (uint64_t i = first; i < end; i++) {
        const command* next = &queue->ring[i % RING_SIZE];
        if (next->workload) {
            next->workload->job(next->workload, next->execution);
        } else {
            *next->time = npu_chip_clock_ns();
        }
    }
}

static void* run_chip(void* argument) {
    tn_queue* queue = argument;
    pthread_mutex_lock(&queue->lock);
    while (!queue->closing) {
        const uint64_t first = queue->done;
        const uint64_t end = queue->submitted;
        if (first == end) {
            pthread_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        pthread_mutex_unlock(&queue->lock);
        run_commands(queue, first, end);
        pthread_mutex_lock(&queue->lock);
        queue->done = end;
        pthread_cond_broadcast(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

static tn_status submit(tn_queue* queue, tn_fence* out_fence, tn_message* why) {
    (void)why;
    pthread_mutex_lock(&queue->lock);
    *out_fence = queue->submitted = queue->enqueued;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    return TN_OK;
}

/// The simulated chip cannot fail. A real one's faults would be returned here.
static tn_status wait_for(tn_queue* queue, tn_fence fence, tn_message* why) {
    (void)why;
    pthread_mutex_lock(&queue->lock);
    while (queue->done < fence) pthread_cond_wait(&queue->changed, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
    return TN_OK;
}

static tn_status push(tn_queue* queue, command next, tn_message* why) {
    // Only this thread submits, and it always waits afterwards, so all up to `submitted` is done.
    if (queue->enqueued - queue->submitted == RING_SIZE) {
        tn_fence fence = 0;
        TN_TRY(submit(queue, &fence, why));
        TN_TRY(wait_for(queue, fence, why));
    }
    queue->ring[queue->enqueued++ % RING_SIZE] = next;
    return TN_OK;
}

tn_status npu_enqueue(const tn_workload* workload, const tn_execution* execution, tn_message* why) {
    return push(execution->queue, (command){(const npu_workload*)workload, execution}, why);
}

static tn_status timestamp(tn_queue* queue, uint64_t* out_time, tn_message* why) {
    return push(queue, (command){.time = out_time}, why);
}

static void free_queue(tn_device* device, tn_queue* queue) {
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
    device->host->release(device->host, queue);
}

/// The thread inherits a mask that leaves the application's signals to the application's threads.
static bool start_chip(tn_queue* queue) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    const int error = pthread_create(&queue->chip, NULL, run_chip, queue);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error == 0;
}

static tn_status create_queue(tn_device* device, tn_queue** out_queue, tn_message* why) {
    tn_queue* queue = device->host->allocate(device->host, sizeof *queue);
    if (!queue) return npu_no_memory(why);
    queue->device = (const npu_device*)device;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    if (!start_chip(queue)) {
        free_queue(device, queue);
        return tn_fail(why, TN_DEVICE_ERROR, "the chip's thread does not start");
    }
    *out_queue = queue;
    return TN_OK;
}

static void destroy_queue(tn_device* device, tn_queue* queue) {
    pthread_mutex_lock(&queue->lock);
    queue->closing = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->chip, NULL);
    free_queue(device, queue);
}

const tn_queue_extension npu_queue = {sizeof npu_queue, create_queue, destroy_queue, submit,
                                      wait_for};
const tn_timing_extension npu_timing = {sizeof npu_timing, timestamp};
