#include "files/format.h"

#include "files/bytes.h"

typedef struct file_format {
    format_kind kind;
    const char* name;
    size_t offset;
    const char* signature;  ///< Or a suffix of the file's name.
    size_t size;
} file_format;

#define AT(offset, literal) offset, literal, sizeof(literal) - 1

/// The first match counts. stb knows more pictures, but misreads 16-bit or truncated PNM, and takes
/// much else for TGA. libsndfile would take MATLAB's arrays, and UTF-16 text, for sound.
static const file_format by_signature[] = {
    {FORMAT_NPY, NULL, AT(0, "\x93NUMPY")},
    {FORMAT_ZIP, "a ZIP archive", AT(0, "PK\3\4")},
    {FORMAT_PICTURE, "a PNG picture", AT(0, "\x89PNG")},
    {FORMAT_PICTURE, "a JPEG picture", AT(0, "\xFF\xD8\xFF")},
    {FORMAT_PICTURE, "a GIF picture", AT(0, "GIF8")},
    {FORMAT_PICTURE, "a WebP picture", AT(8, "WEBP")},
    {FORMAT_OTHER_PICTURE, "a TIFF picture", AT(0, "II*\0")},
    {FORMAT_OTHER_PICTURE, "a TIFF picture", AT(0, "MM\0*")},
    {FORMAT_OTHER_PICTURE, "a TIFF picture", AT(0, "II+\0")},
    {FORMAT_OTHER_PICTURE, "an AVIF picture", AT(4, "ftypavi")},
    {FORMAT_OTHER_PICTURE, "a HEIC picture", AT(4, "ftyphe")},
    {FORMAT_OTHER_PICTURE, "a HEIF picture, such as HEIC or AVIF", AT(4, "ftypmif1")},
    {FORMAT_OTHER_PICTURE, "a HEIF picture, such as HEIC or AVIF", AT(4, "ftypmsf1")},
    {FORMAT_OTHER_PICTURE, "a JPEG XL picture", AT(0, "\xFF\x0A")},
    {FORMAT_OTHER_PICTURE, "a JPEG XL picture", AT(4, "JXL \r\n")},
    {FORMAT_OTHER_PICTURE, "a JPEG 2000 picture", AT(4, "jP  \r\n")},
    {FORMAT_OTHER_PICTURE, "a JPEG 2000 picture", AT(0, "\xFF\x4F\xFF\x51")},
    {FORMAT_OTHER_PICTURE, "a Photoshop (PSD) picture", AT(0, "8BPS")},
    {FORMAT_OTHER_PICTURE, "an OpenEXR picture", AT(0, "v/1\1")},
    {FORMAT_OTHER_PICTURE, "a Radiance HDR picture", AT(0, "#?RADIANCE")},
    {FORMAT_OTHER_PICTURE, "a QOI picture", AT(0, "qoif")},
    {FORMAT_OTHER_PICTURE, "a DICOM picture", AT(128, "DICM")},
    {FORMAT_OTHER_PICTURE, "a PBM (PNM) picture", AT(0, "P4\n")},
    {FORMAT_OTHER_PICTURE, "a PGM (PNM) picture", AT(0, "P5\n")},
    {FORMAT_OTHER_PICTURE, "a PPM (PNM) picture", AT(0, "P6\n")},
    {FORMAT_OTHER_PICTURE, "an SVG drawing", AT(0, "<svg")},
    {FORMAT_OTHER_PICTURE, "a PDF document", AT(0, "%PDF-")},
    {FORMAT_OTHER_AUDIO, "M4A (AAC in MP4) audio", AT(4, "ftypM4A")},
    {FORMAT_OTHER_AUDIO, "a QuickTime (MOV) video", AT(4, "ftypqt")},
    {FORMAT_OTHER_AUDIO, "MP4 video or M4A audio", AT(4, "ftyp")},
    {FORMAT_OTHER_AUDIO, "a WebM or Matroska (MKV) file", AT(0, "\x1A\x45\xDF\xA3")},
    {FORMAT_OTHER_AUDIO, "an AVI video", AT(8, "AVI LIST")},
    {FORMAT_OTHER_AUDIO, "a WMA or WMV file", AT(0, "\x30\x26\xB2\x75")},
    {FORMAT_OTHER_AUDIO, "AAC audio", AT(0, "\xFF\xF1")},
    {FORMAT_OTHER_AUDIO, "AAC audio", AT(0, "\xFF\xF9")},
    {FORMAT_OTHER_AUDIO, "AMR audio", AT(0, "#!AMR")},
    {FORMAT_OTHER_AUDIO, "a MIDI file", AT(0, "MThd")},
    {FORMAT_OTHER_DATA, "a safetensors file", AT(4, "\0\0\0\0{\"")},
    {FORMAT_OTHER_DATA, "a PyTorch file (a pickle)", AT(0, "\x80\2\x8A\x0A\x6C\xFC")},
    {FORMAT_OTHER_DATA, "a Python pickle", AT(0, "\x80\2")},
    {FORMAT_OTHER_DATA, "a Python pickle", AT(0, "\x80\3")},
    {FORMAT_OTHER_DATA, "a Python pickle", AT(0, "\x80\4")},
    {FORMAT_OTHER_DATA, "a Python pickle", AT(0, "\x80\5")},
    {FORMAT_OTHER_DATA, "an HDF5 file", AT(0, "\x89HDF")},
    {FORMAT_OTHER_DATA, "a MATLAB file", AT(0, "MATLAB ")},
    {FORMAT_OTHER_DATA, "a Parquet table", AT(0, "PAR1")},
    {FORMAT_OTHER_DATA, "an Arrow table", AT(0, "ARROW1")},
    {FORMAT_OTHER_DATA, "a GGUF model", AT(0, "GGUF")},
    {FORMAT_OTHER_DATA, "a TFLite model", AT(4, "TFL3")},
    {FORMAT_OTHER_DATA, "compressed with gzip", AT(0, "\x1F\x8B")},
    {FORMAT_OTHER_DATA, "compressed with xz", AT(1, "7zXZ")},
    {FORMAT_OTHER_DATA, "compressed with Zstandard", AT(0, "\x28\xB5\x2F\xFD")},
    {FORMAT_OTHER_DATA, "a ZIP archive without arrays", AT(0, "PK\5\6")},
    {FORMAT_OTHER_DATA, "a tar archive", AT(257, "ustar")},
    {FORMAT_OTHER_DATA, "a Git LFS pointer, not the file that it stands for",
     AT(0, "version https://git-lfs")},
    {FORMAT_OTHER_DATA, "UTF-16 text", AT(0, "\xFF\xFE")},
};

/// Formats without a signature, or with one that is too weak to go by.
static const file_format by_suffix[] = {
    {FORMAT_NPY, NULL, 0, ".npy"},
    {FORMAT_ZIP, "a ZIP archive", 0, ".npz"},
    {FORMAT_OTHER_PICTURE, "an SVG drawing", 0, ".svg"},
    {FORMAT_OTHER_PICTURE, "a TGA picture", 0, ".tga"},
    {FORMAT_OTHER_PICTURE, "an icon (ICO)", 0, ".ico"},
    {FORMAT_OTHER_PICTURE, "a PCX picture", 0, ".pcx"},
    {FORMAT_OTHER_PICTURE, "a PBM (PNM) picture", 0, ".pbm"},
    {FORMAT_OTHER_PICTURE, "a PGM (PNM) picture", 0, ".pgm"},
    {FORMAT_OTHER_PICTURE, "a PPM (PNM) picture", 0, ".ppm"},
    {FORMAT_OTHER_AUDIO, "raw PCM, which does not state its rate", 0, ".pcm"},
    {FORMAT_OTHER_DATA, "a CSV table", 0, ".csv"},
    {FORMAT_OTHER_DATA, "a TSV table", 0, ".tsv"},
    {FORMAT_OTHER_DATA, "JSON", 0, ".json"},
    {FORMAT_OTHER_DATA, "an ONNX model", 0, ".onnx"},
    {FORMAT_OTHER_DATA, "a MATLAB file", 0, ".mat"},
};

static bool has_suffix(const char* path, const char* suffix) {
    const char* dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

static file_format identify(const file_contents* file) {
    // A tensor's raw data could match any signature that does not start the file.
    const bool may_be_proto = has_suffix(file->path, ".pb");
    for (size_t i = 0; i < TN_COUNT(by_signature); i++) {
        const file_format* format = &by_signature[i];
        if (format->offset && may_be_proto) continue;
        if (file_matches(file, format->offset, format->signature, format->size)) return *format;
    }
    // The zeros are the top of the pixels' offset, and tell it from text that starts with BM.
    if (FILE_HAS(file, 0, "BM") && FILE_HAS(file, 12, "\0\0")) {
        return (file_format){FORMAT_PICTURE, "a BMP picture"};
    }
    for (size_t i = 0; i < TN_COUNT(by_suffix); i++) {
        if (has_suffix(file->path, by_suffix[i].signature)) return by_suffix[i];
    }
    return (file_format){may_be_proto ? FORMAT_TENSOR_PROTO : FORMAT_UNKNOWN};
}

format_kind format_of(const file_contents* file) {
    return identify(file).kind;
}

static const char* name_of_text(const file_contents* file) {
    const char* text = (const char*)file->data;
    if (strlen(text) != file->size) return NULL;
    const char* start = text + strspn(text, " \t\r\n");
    if (*start == '<') return strstr(text, "<svg") ? "an SVG drawing" : "HTML or XML text";
    return *start == '[' || *start == '{' ? "JSON or similar text" : "plain text or CSV";
}

tn_status format_refuse(const file_contents* file, tn_message* why) {
    if (file->size == 0) return tn_fail(why, TN_INVALID, "%s is empty.", file->path);
    const file_format format = identify(file);
    const char* name = format.name ? format.name : name_of_text(file);
    const bool is_picture = format.kind == FORMAT_OTHER_PICTURE;
    if (is_picture || format.kind == FORMAT_OTHER_AUDIO) {
        return tn_decline(why, "%s is %s, which is not read. Convert it to %s.", file->path, name,
                          is_picture ? "PNG, JPEG or WebP" : "WAV, FLAC, Ogg or MP3");
    }
    return tn_decline(
        why, "%s is not a .npy or .pb tensor, an .npz archive, a picture or audio: it is %s.",
        file->path, name ? name : "of an unknown format");
}
