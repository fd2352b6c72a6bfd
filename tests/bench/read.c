// Usage: bench_read BYTES THREADS
// Prints the seconds that a plain read of that much memory takes, at best. It tries several numbers
// of streams for each thread, as a core reads faster from a few places at once.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tenon/tenon.h>
#include <time.h>

enum { LINE = 64, LINES_PER_TURN = 4, MOST_STREAMS = 8, REPEATS = 5, HUGE_PAGE = 2 << 20 };

typedef struct reading {
    const volatile uint8_t* data;
    size_t share;  ///< The bytes of one thread.
    size_t streams;
} reading;

static void read_share(void* user, size_t index, uint32_t thread) {
    (void)thread;
    const reading job = *(const reading*)user;
    const size_t length = job.share / job.streams;
    const size_t turn = (size_t)LINE * LINES_PER_TURN;
    for (size_t at = index * job.share; at + turn <= index * job.share + length; at += turn) {
        for (size_t stream = 0; stream < job.streams; stream++) {
#pragma GCC unroll 4
            for (size_t line = 0; line < turn; line += LINE) {
                (void)job.data[at + stream * length + line];
            }
        }
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double best_seconds(const tn_threads* threads, const uint8_t* data, size_t bytes) {
    double best = 1e9;
    for (size_t streams = 1; streams <= MOST_STREAMS; streams *= 2) {
        reading job = {data, bytes / threads->count, streams};
        for (int i = 0; i < REPEATS; i++) {
            const double start = now();
            threads->parallel_for(threads, threads->count, read_share, &job);
            const double seconds = now() - start;
            if (seconds < best) best = seconds;
        }
    }
    return best;
}

int main(int count, char** arguments) {
    const size_t bytes = count == 3 ? strtoull(arguments[1], NULL, 10) : 0;
    if (!bytes) {
        fputs("Usage: bench_read BYTES THREADS\n", stderr);
        return 2;
    }
    const size_t whole_pages = (bytes / HUGE_PAGE + 1) * HUGE_PAGE;
    uint8_t* data = aligned_alloc(HUGE_PAGE, whole_pages);
    tn_threads* threads = NULL;
    tn_message why = {"out of memory"};
    const bool is_ready = data && tn_threads_create(NULL, (uint32_t)strtoul(arguments[2], NULL, 10),
                                                    &threads, &why) == TN_OK;
    if (is_ready) {
        madvise(data, whole_pages, MADV_HUGEPAGE);
        memset(data, 1, whole_pages);
        printf("%.9f\n", best_seconds(threads, data, bytes));
    } else {
        fprintf(stderr, "bench_read: %s\n", why.text);
    }
    tn_threads_release(threads);
    free(data);
    return !is_ready;
}
