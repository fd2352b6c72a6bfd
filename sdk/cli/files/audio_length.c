#include "files/audio_length.h"

#include <stdlib.h>

#include "base/allocation.h"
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

/// The unbroken run of frames that an MP3 file starts with.
typedef struct mp3_frames {
    uint64_t count;
    uint64_t end;
    uint64_t tag;  ///< The offset of the Xing or Info tag, or 0.
    bool is_variable;
} mp3_frames;

static const chunk_format chunk_formats[] = {
    {"RIFF", "data", 12, 4, 4, 2, false},         // WAV
    {"RIFX", "data", 12, 4, 4, 2, true},          // WAV
    {"RF64", "data", 12, 4, 4, 2, false},         // WAV past 4 GiB
    {"riff", "data", 40, 16, 8, 8, false, true},  // Wave64
    {"FORM", "SSND", 12, 4, 4, 2, true},          // AIFF
    {"caff", "data", 8, 4, 8, 1, true},           // CAF
};

enum { RF64_SAMPLE_BYTES = 28, OGG_HEADER_BYTES = 27, OGG_LAST_PAGE = 4, ID3_HEADER_BYTES = 10 };
enum { MP3_BIT_RATE = 0xF000, MP3_ROOMY_BIT_RATE = 0x9000, MP3_NO_CHECKSUM = 0x10000 };
enum { MP3_SMALLEST_FRAME = 24 };
enum { XING_HAS_FRAMES = 1, XING_HAS_BYTES = 2 };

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

/// A length of zero becomes the one that means "to the end".
static void mend_wav(file_contents* file) {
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

/// Where a Xing or Info tag stands in a frame with this header: after the side information.
static uint64_t mp3_tag_offset(uint64_t header) {
    const bool is_mpeg1 = (header >> 19 & 3) == 3;
    const bool is_mono = (header >> 6 & 3) == 3;
    if (is_mpeg1 != is_mono) return is_mpeg1 ? 36 : 13;
    return 21;
}

static mp3_frames walk_mp3(const file_contents* file) {
    const uint64_t first = file_number(file, 0, 4, true);
    mp3_frames found = {.tag = mp3_tag_offset(first)};
    if (!FILE_HAS(file, found.tag, "Xing") && !FILE_HAS(file, found.tag, "Info")) found.tag = 0;
    for (uint64_t header = first; mp3_frame_size(header); found.count++) {
        found.is_variable |= ((header ^ first) & MP3_BIT_RATE) != 0;
        found.end += mp3_frame_size(header);
        header = file_number(file, found.end, 4, true);
    }
    return found;
}

static bool mp3_is_cut(const file_contents* file) {
    const mp3_frames frames = walk_mp3(file);
    if (frames.end > file->size) return true;
    // Anything longer than a frame's header is a tag, or damage that the decoder skips.
    if (!frames.count || file_holds(file, frames.end, 4)) return false;
    if (FILE_HAS(file, frames.end, "\xFF")) return true;
    // Encoders differ in whether they count the tag's own frame, and ID3's bytes, so both of its
    // counts must be short.
    const uint64_t both = XING_HAS_FRAMES | XING_HAS_BYTES;
    return frames.tag && (file_number(file, frames.tag + 4, 4, true) & both) == both &&
           file_number(file, frames.tag + 8, 4, true) >= frames.count &&
           file_number(file, frames.tag + 12, 4, true) > file->size;
}

static void put_big_endian(uint8_t* bytes, uint64_t value) {
    for (int i = 0; i < 4; i++) bytes[i] = (uint8_t)(value >> (24 - 8 * i));
}

/// Without a Xing frame, libsndfile takes all frames to be the size of the first, and stops early.
static void mend_mp3(file_contents* file) {
    const mp3_frames frames = walk_mp3(file);
    if (frames.tag || !frames.is_variable) return;
    const uint64_t header = file_number(file, 0, 4, true) & ~(uint64_t)MP3_BIT_RATE;
    const uint64_t tag_header = header | MP3_ROOMY_BIT_RATE | MP3_NO_CHECKSUM;
    const size_t added = mp3_frame_size(tag_header);
    file->data = reallocate(file->data, added + file->size + 1, 1);
    memmove(file->data + added, file->data, file->size + 1);
    file->size += added;
    memset(file->data, 0, added);
    put_big_endian(file->data, tag_header);
    uint8_t* tag = memcpy(file->data + mp3_tag_offset(header), "Xing", sizeof "Xing");
    put_big_endian(tag + 4, XING_HAS_FRAMES);
    // More frames may follow damage, and stating too many does no harm.
    put_big_endian(tag + 8, frames.count + (file->size - added - frames.end) / MP3_SMALLEST_FRAME);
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

static bool is_truncated(const file_contents* file) {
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

/// The bytes that ID3 tags and their padding take before the sound.
static size_t tag_size(const file_contents* file) {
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

bool audio_settle_length(file_contents* file) {
    const size_t tags = tag_size(file);
    file->size -= tags;
    memmove(file->data, file->data + tags, file->size + 1);
    if ((tags && !file->size) || is_truncated(file)) return false;
    mend_wav(file);
    mend_mp3(file);
    return true;
}
