/// The library logs on any thread and with its locks held, where Python must not run. So its words
/// wait in a list until the call has returned.
#include <stdatomic.h>

#include "native.h"

typedef struct notice {
    struct notice* next;
    tn_log_level level;
    char text[];
} notice;

void notices_add(void* list, tn_log_level level, const char* text) {
    notice_list* newest = list;
    const size_t size = strlen(text) + 1;
    notice* added = malloc(sizeof *added + size);
    if (!added) return;
    added->level = level;
    memcpy(added->text, text, size);
    added->next = atomic_load(newest);
    while (!atomic_compare_exchange_weak(newest, &added->next, added)) {
    }
}

static notice* reversed(notice* first) {
    notice* done = NULL;
    while (first) {
        notice* rest = first->next;
        first->next = done;
        done = first;
        first = rest;
    }
    return done;
}

bool notices_deliver(notice_list* list, PyObject* listener) {
    bool is_heard = true;
    for (notice* oldest = reversed(atomic_exchange(list, NULL)); oldest;) {
        if (listener && is_heard) {
            PyObject* is_notice = oldest->level == TN_LOG_NOTICE ? Py_True : Py_False;
            PyObject* answer =
                PyObject_CallFunction(listener, "ON", is_notice, describe_text(oldest->text));
            is_heard = answer != NULL;
            Py_XDECREF(answer);
        }
        notice* next = oldest->next;
        free(oldest);
        oldest = next;
    }
    return is_heard;
}
