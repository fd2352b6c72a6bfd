#include "files/audio_length.h"

#include <stdlib.h>

#include "files/bytes.h"

/// A format of chunks, each with a name and a size, of which one holds the samples.
typedef struct chunk_format {
    char signature[5];
    char samples[5];
    uint8_t first_chunk;
    uint8_t name_bytes;
    uint8_t size_bytes;
    uint8_t alignment;
    bool big_endian;
    bool size_counts_header;
} chunk_format;

typedef struct chunk {
    uint64_t start;  ///< Of its contents; 0 if there is no such chunk.
    uint64_t size;
} chunk;

static const chunk_format chunk_formats[] = {
    {"RIFF", "data", 12, 4, 4, 2, false},         // WAV
    {"RIFX", "data", 12, 4, 4, 2, true},          // WAV
    {"RF64", "data", 12, 4, 4, 2, false},         // WAV past 4 GiB
    {"riff", "data", 40, 16, 8, 8, false, true},  // Wave64
    {"FORM", "SSND", 12, 4, 4, 2, true},          // AIFF
    {"caff", "data", 8, 4, 8, 1, true},           // CAF
};

enum { RF64_SAMPLE_BYTES = 28, OGG_HEADER_BYTES = 27, OGG_LAST_PAGE = 4, ID3_HEADER_BYTES = 10 };

static chunk find_samples(const file_contents* file, const chunk_format* format) {
    const uint64_t header = format->name_bytes + format->size_bytes;
    for (uint64_t at = format->first_chunk; file_holds(file, at, header);) {
        uint64_t size =
            file_number(file, at + format->name_bytes, format->size_bytes, format->big_endian);
        if (format->size_counts_header && size >= header) size -= header;
        if (file_matches(file, at, format->samples, 4)) return (chunk){at + header, size};
        if (!file_holds(file, at + header, size)) break;
        at += header + (size + format->alignment - 1) / format->alignment * format->alignment;
    }
    return (chunk){0};
}

/// For a length that they do not know, programs write the largest signed or unsigned number, or
/// one near it: SoX has 0x7FFFF000 and 0x7F000008, arecord 0x80000000, FFmpeg all ones.
static bool is_cut(const file_contents* file, chunk samples) {
    const uint64_t size = samples.size;
    const bool is_unknown = (size >= 0x7F000000 && size <= 0x80000000) ||
                            (size >= 0xFFFF0000 && size <= UINT32_MAX) || size >= INT64_MAX / 2;
    return !is_unknown && !file_holds(file, samples.start, size);
}

void audio_mend_streamed(file_contents* file) {
    if (!FILE_HAS(file, 0, "RIFF")) return;
    const chunk samples = find_samples(file, &chunk_formats[0]);
    const uint64_t end = 8 + file_number(file, 4, 4, false);
    const bool chunks_follow = end > samples.start && end <= file->size;
    if (!samples.start || samples.size || chunks_follow) return;
    memset(file->data + 4, 0xFF, 4);
    memset(file->data + samples.start - 4, 0xFF, 4);
}

/// The last page must be whole, and say that it is the last.
static bool ogg_is_cut(const file_contents* file) {
    bool ended = false;
    for (uint64_t at = 0; FILE_HAS(file, at, "OggS");) {
        ended = file_number(file, at + 5, 1, true) & OGG_LAST_PAGE;
        const uint64_t segments = file_number(file, at + OGG_HEADER_BYTES - 1, 1, true);
        const uint64_t table = at + OGG_HEADER_BYTES;
        at = table + segments;
        for (uint64_t i = 0; i < segments; i++) at += file_number(file, table + i, 1, true);
        if (at > file->size) return true;
    }
    return !ended;
}

/// The bytes of the MPEG layer III frame that has this header; 0 for anything else.
static uint64_t mp3_frame_size(uint64_t header) {
    static const uint16_t kilobits[2][16] = {
        {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
        {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320},
    };
    static const uint16_t rates[4][4] = {
        {11025, 12000, 8000}, {0}, {22050, 24000, 16000}, {44100, 48000, 32000}};
    const uint64_t version = header >> 19 & 3;
    const bool is_mpeg1 = version == 3;
    const uint64_t bits = kilobits[is_mpeg1][header >> 12 & 15] * 1000UL;
    const uint64_t rate = rates[version][header >> 10 & 3];
    if ((header & 0xFFE60000) != 0xFFE20000 || !bits || !rate) return 0;
    return (is_mpeg1 ? 144 : 72) * bits / rate + (header >> 9 & 1);
}

/// Whether the first of the `frames` is a Xing or Info frame that states more. Encoders differ in
/// whether they count that frame, and the tags' bytes, so both counts must be short.
static bool mp3_states_more(const file_contents* file, uint64_t frames) {
    enum { HAS_BOTH_COUNTS = 3 };
    // The tag follows the side information, whose size depends on the version and the channels.
    static const uint64_t places[] = {13, 21, 36};
    for (size_t i = 0; i < TN_COUNT(places); i++) {
        const uint64_t at = places[i];
        if (!FILE_HAS(file, at, "Xing") && !FILE_HAS(file, at, "Info")) continue;
        return (file_number(file, at + 4, 4, true) & HAS_BOTH_COUNTS) == HAS_BOTH_COUNTS &&
               file_number(file, at + 8, 4, true) >= frames &&
               file_number(file, at + 12, 4, true) > file->size;
    }
    return false;
}

static bool mp3_is_cut(const file_contents* file) {
    uint64_t at = 0;
    uint64_t frames = 0;
    for (uint64_t size; (size = mp3_frame_size(file_number(file, at, 4, true))); frames++) {
        at += size;
    }
    if (at > file->size) return true;
    // Anything longer than a frame's header is a tag, or damage that the decoder skips.
    if (!frames || file_holds(file, at, 4)) return false;
    return FILE_HAS(file, at, "\xFF") || mp3_states_more(file, frames);
}

static uint64_t sphere_field(const file_contents* file, const char* name) {
    const char* found = strstr((const char*)file->data, name);
    return found ? strtoull(found + strlen(name), NULL, 10) : 0;
}

static bool sphere_is_cut(const file_contents* file) {
    const uint64_t bytes = sphere_field(file, "sample_count -i") *
                           sphere_field(file, "channel_count -i") *
                           sphere_field(file, "sample_n_bytes -i");
    const bool is_compressed = strstr((const char*)file->data, "embedded-");
    return !is_compressed && !file_holds(file, sphere_field(file, "NIST_1A"), bytes);
}

bool audio_is_truncated(const file_contents* file) {
    for (size_t i = 0; i < TN_COUNT(chunk_formats); i++) {
        if (!file_matches(file, 0, chunk_formats[i].signature, 4)) continue;
        chunk samples = find_samples(file, &chunk_formats[i]);
        if (FILE_HAS(file, 0, "RF64"))
            samples.size = file_number(file, RF64_SAMPLE_BYTES, 8, false);
        return is_cut(file, samples);
    }
    if (FILE_HAS(file, 0, ".snd")) {
        return is_cut(file, (chunk){file_number(file, 4, 4, true), file_number(file, 8, 4, true)});
    }
    if (FILE_HAS(file, 0, "NIST_1A")) return sphere_is_cut(file);
    return FILE_HAS(file, 0, "OggS") ? ogg_is_cut(file) : mp3_is_cut(file);
}

size_t audio_tag_size(const file_contents* file) {
    uint64_t at = 0;
    while (FILE_HAS(file, at, "ID3")) {
        uint64_t size = 0;
        for (int i = 6; i < ID3_HEADER_BYTES; i++)
            size = size << 7 | file_number(file, at + i, 1, true);
        at += ID3_HEADER_BYTES + size;
        if (FILE_HAS(file, at, "3DI")) at += ID3_HEADER_BYTES;
        while (FILE_HAS(file, at, "\0")) at++;
    }
    return at < file->size ? at : file->size;
}
