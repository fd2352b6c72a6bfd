#include "interleaving.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "direct.h"
#include "resources.h"

enum {
    /// The second stop finds a kernel that first cleared its output, or copied the bias there.
    STOPS_PER_TRAP = 2,
    STOPS_AROUND_ITEMS = 6,
    INPUT_TRAPS = 3,
    /// A buffer that is live for half of a run then escapes once in 256 samples.
    TICK_STOPS = 8,
    TICKING_RUNS = 200,
};

/// Emulators lack the last real-time signals, and libraries take the first.
#define TICK_SIGNAL (SIGRTMIN + 9)

/// A loop whose items the runner takes from the front, and the helper from the back.
typedef struct shared_loop {
    tn_task* task;
    void* user;
    uint32_t helpers_thread;
    volatile size_t next;
    volatile size_t end;
    volatile bool is_in_item;
} shared_loop;

/// What the fault handler needs, since a signal brings no argument.
static interleaver* current;
static struct sigaction previous;
static struct sigaction previous_tick;

static void* help(void* user) {
    interleaver* self = user;
    self->helper_id = gettid();
    for (;;) {
        TEMP_FAILURE_RETRY(sem_wait(&self->wake));
        if (!self->job) return NULL;
        self->has_begun = true;
        self->job(self->user);
        sem_post(&self->done);
    }
}

static bool is_asleep(int thread) {
    char text[128];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread);
    const int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0) return true;
    const ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    const char* name_end = strrchr(text, ')');
    return !name_end || name_end[2] == 'S';
}

static double seconds_used_by(pthread_t thread) {
    clockid_t clock = CLOCK_MONOTONIC;
    struct timespec used = {0};
    pthread_getcpuclockid(thread, &clock);
    if (clock_gettime(clock, &used) != 0) return monotonic_seconds();
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

static bool finishes_soon(interleaver* self) {
    enum { PATIENCE_NS = 300 * 1000, NS_PER_SECOND = 1000 * 1000 * 1000 };
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + PATIENCE_NS) / NS_PER_SECOND;
    until.tv_nsec = (until.tv_nsec + PATIENCE_NS) % NS_PER_SECOND;
    return sem_timedwait(&self->done, &until) == 0;
}

/// Lets the helper do its job, until it has finished, sleeps, or seems to spin on a lock.
static void give_way(interleaver* self) {
    const double longest_spin = 0.003;
    const double start = seconds_used_by(self->helper);
    self->is_busy = true;
    self->has_begun = false;
    sem_post(&self->wake);
    while (!finishes_soon(self)) {
        if (self->has_begun &&
            (is_asleep(self->helper_id) || seconds_used_by(self->helper) - start > longest_spin))
            return;
    }
    self->is_busy = false;
}

static void await_helper(interleaver* self) {
    if (self->is_busy) TEMP_FAILURE_RETRY(sem_wait(&self->done));
    self->is_busy = false;
}

static void take_last_item(void* user) {
    const shared_loop* loop = ((interleaver*)user)->loop;
    loop->task(loop->user, loop->end, loop->helpers_thread);
}

static void stop(interleaver* self) {
    if (self->is_busy && sem_trywait(&self->done) == 0) self->is_busy = false;
    if (self->is_busy || self->is_idle) return;
    if (self->shares_loops) {
        if (!self->loop || !self->loop->is_in_item || self->loop->next >= self->loop->end) return;
        self->loop->end--;
    }
    self->tick_stops += self->is_ticking;
    give_way(self);
}

static void clear_traps(interleaver* self) {
    for (trap* each = self->traps; each < self->traps + self->trap_count; each++) {
        if (atomic_exchange(&each->is_set, false))
            fenced_protect(each->buffer, PROT_READ | PROT_WRITE);
    }
}

static void set_traps(interleaver* self, const trap* but) {
    for (trap* each = self->traps; each < self->traps + self->trap_count; each++) {
        if (each == but || !each->stops_left || self->is_busy || self->is_ticking) continue;
        if (!atomic_exchange(&each->is_set, true)) fenced_protect(each->buffer, each->protection);
    }
}

static void on_fault(int signal_number, siginfo_t* info, void* context) {
    (void)context;
    interleaver* self = current;
    const int error = errno;
    const uint8_t* address = info->si_addr;
    trap* sprung = self->traps;
    const trap* end = self->traps + self->trap_count;
    while (sprung < end && (address < sprung->buffer->mapping || address >= sprung->buffer->fence))
        sprung++;
    if (sprung == end || info->si_code <= 0) {
        sigaction(signal_number, &previous, NULL);
        // A signal that was sent, not caused, does not come again by itself.
        if (info->si_code <= 0) raise(signal_number);
        return;
    }
    const bool is_runner = pthread_equal(pthread_self(), self->runner);
    if (!is_runner || self->shares_loops) clear_traps(self);
    sprung->is_set = false;
    fenced_protect(sprung->buffer, PROT_READ | PROT_WRITE);
    if (is_runner) {
        sprung->stops_left--;
        stop(self);
        set_traps(self, sprung);
    }
    errno = error;
}

static void reset_traps(interleaver* self) {
    for (uint32_t i = 0; i < self->trap_count; i++) self->traps[i].stops_left = STOPS_PER_TRAP;
    set_traps(self, NULL);
}

static void share_loop(interleaver* self, size_t items, tn_task* task, void* user) {
    const uint32_t count = self->threads.count;
    shared_loop loop = {task, user, count - 1, 0, items};
    self->loop = &loop;
    self->has_shared |= items > 1;
    if (items > 1 && self->stops_left-- > 0) reset_traps(self);
    while (loop.next < loop.end) {
        const size_t index = loop.next++;
        loop.is_in_item = true;
        task(user, index, count - 2 - (uint32_t)(index % (count - 1)));
        loop.is_in_item = false;
    }
    clear_traps(self);
    await_helper(self);
    self->loop = NULL;
}

static void run_loop(const tn_threads* threads, size_t items, tn_task* task, void* user) {
    interleaver* self = (interleaver*)threads;
    const bool is_watched = pthread_equal(pthread_self(), self->runner) && self->is_running;
    if (is_watched && self->shares_loops && !self->loop) {
        share_loop(self, items, task, user);
        return;
    }
    for (size_t i = 0; i <= items; i++) {
        const bool stops = is_watched && !self->shares_loops && (i <= 1 || i == items);
        if (stops && !self->is_ticking && self->stops_left-- > 0) stop(self);
        if (i < items) task(user, i, (uint32_t)(i % threads->count));
    }
}

/// Long enough for the signal's handler to return first, and not in step with a run.
static void await_tick(interleaver* self) {
    enum { SHORTEST_NS = 12000, STEP_NS = 1700 };
    const struct itimerspec once = {.it_value.tv_nsec = SHORTEST_NS + STEP_NS * self->tick_stops};
    timer_settime(self->timer, 0, &once, NULL);
}

static void on_tick(int signal_number) {
    (void)signal_number;
    interleaver* self = current;
    const int error = errno;
    if (self->is_running) stop(self);
    // On a slow machine a tick may be due before the last has returned, so their number is limited.
    if (self->tick_stops < TICK_STOPS && --self->ticks_left > 0) await_tick(self);
    errno = error;
}

static void stop_ticking(interleaver* self) {
    if (!self->is_ticking) return;
    self->ticks_left = 0;
    timer_delete(self->timer);
    // Ignoring a signal discards one that is pending.
    sigaction(TICK_SIGNAL, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigaction(TICK_SIGNAL, &previous_tick, NULL);
    self->is_ticking = false;
}

bool interleaver_ticks(interleaver* self, int runs_so_far) {
    if (runs_so_far > 0) {
        if (self->ticks_left <= 0 || self->tick_stops >= TICK_STOPS || runs_so_far >= TICKING_RUNS)
            stop_ticking(self);
        return self->is_ticking;
    }
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
    event._sigev_un._tid = gettid();
    if (!self->trap_count || timer_create(CLOCK_MONOTONIC, &event, &self->timer) != 0) return false;
    const struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
    sigaction(TICK_SIGNAL, &action, &previous_tick);
    self->is_ticking = true;
    self->tick_stops = 0;
    self->ticks_left = 4 * TICK_STOPS;
    await_tick(self);
    return true;
}

void interleaver_open(interleaver* out_self, rig* owner, uint32_t thread_count) {
    interleaver* self = out_self;
    *self = (interleaver){{sizeof self->threads, thread_count, run_loop}, owner, pthread_self()};
    current = self;
    sem_init(&self->wake, 0, 0);
    sem_init(&self->done, 0, 0);
    if (pthread_create(&self->helper, NULL, help, self) != 0) give_up("cannot start a thread");
}

void interleaver_close(interleaver* self) {
    stop_ticking(self);
    current = NULL;
    self->job = NULL;
    sem_post(&self->wake);
    pthread_join(self->helper, NULL);
    sem_destroy(&self->wake);
    sem_destroy(&self->done);
}

static void add_trap(interleaver* self, const fenced* buffer, int protection, uint32_t most) {
    if (buffer && self->trap_count < most)
        self->traps[self->trap_count++] = (trap){buffer, protection};
}

/// A fault on a thread that blocks signals, as those of drivers may, would end the process.
static void choose_traps(interleaver* self, const attempt* run) {
    self->trap_count = 0;
    if (plugin_is_remote(self->rig) || count_threads() > self->rig->own_threads + 1) return;
    for (size_t i = 0; i < TN_COUNT(run->inputs); i++)
        add_trap(self, run->inputs[i], PROT_NONE, INPUT_TRAPS);
    for (size_t id = 0; id < TN_COUNT(run->trial->constants); id++)
        add_trap(self, run->trial->constants[id], PROT_NONE, INPUT_TRAPS);
    // Reading an output is free, so that the stop in `y += term` falls between load and store.
    for (size_t i = 0; i < TN_COUNT(run->outputs); i++)
        add_trap(self, run->outputs[i], PROT_READ, MOST_TRAPS);
}

tn_status interleaver_run(interleaver* self, attempt* run, void (*job)(void* user), void* user,
                          tn_message* why) {
    self->shares_loops = !job;
    self->job = job ? job : take_last_item;
    self->user = job ? user : self;
    self->stops_left = STOPS_AROUND_ITEMS;
    if (!self->is_ticking) choose_traps(self, run);
    attempt_poison(run);
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    if (!self->is_ticking) sigaction(SIGSEGV, &action, &previous);
    if (job) reset_traps(self);
    self->is_running = true;
    const tn_status status = tn_context_run(run->context, why);
    self->is_running = false;
    clear_traps(self);
    await_helper(self);
    if (!self->is_ticking) sigaction(SIGSEGV, &previous, NULL);
    return status;
}

bool interleaver_is_harmless(interleaver* self, attempt* run) {
    const bool had_traps = self->trap_count && !self->is_ticking;
    stop_ticking(self);
    if (!had_traps) return true;
    self->is_idle = true;
    const tn_status status =
        interleaver_run(self, run, self->shares_loops ? NULL : self->job, self->user, NULL);
    self->is_idle = false;
    case_result untrapped = {0};
    // What is wrong without the traps too was not spoilt by them.
    return (status == TN_OK && attempt_judge(run, &(case_result){0})) ||
           !attempt_try(run, &untrapped);
}
