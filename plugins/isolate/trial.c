#include "trial.h"

#include "connection.h"

static tn_status call_with(connection* link, const char* path, packet* message, tn_message* why) {
    packet_put_number(message, WIRE_VERSION);
    packet_put_text(message, path);
    return connection_call(link, WIRE_TRY, message, why);
}

/// The first call has no file, so that a tenon-host that does not work is not held against one.
static tn_status try_in_child(connection* link, const char* path, tn_load_outcome* out_outcome,
                              tn_writer* texts, tn_message* why) {
    packet message;
    packet_init(&message, link->host);
    tn_status status = call_with(link, "", &message, why);
    const bool has_started = status == TN_OK;
    if (has_started) status = call_with(link, path, &message, why);
    if (status == TN_OK) {
        *out_outcome = TN_LOAD_SURVIVED;
        status = texts->write(texts, message.data, message.size, why);
    } else if (status == TN_INVALID && has_started) {
        *out_outcome = TN_LOAD_NO_PLUGIN;
        const tn_message reason = *why;
        status = texts->write(texts, reason.text, strlen(reason.text) + 1, why);
    } else if (status == TN_DEVICE_ERROR && has_started) {
        *out_outcome = link->process.has_hung ? TN_LOAD_HUNG : TN_LOAD_DIED;
        tn_message reason = *why;
        tn_message_append(&reason, " while it was being loaded");
        status = texts->write(texts, reason.text, strlen(reason.text) + 1, why);
    } else if (status == TN_DEVICE_ERROR) {
        status = tn_decline(why, "tenon-host does not start");
    }
    packet_release(&message);
    return status;
}

tn_status trial_load(const tn_host* host, const char* path, uint32_t timeout_ms,
                     tn_load_outcome* out_outcome, tn_writer* texts, tn_message* why) {
    connection link;
    TN_TRY(connection_start(&link, host, path, timeout_ms, why));
    const tn_status status = try_in_child(&link, path, out_outcome, texts, why);
    connection_discard(&link);
    return status;
}
