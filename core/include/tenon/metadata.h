/// What a model's file says of how to prepare its inputs, in words that all formats share. Tenon
/// only hands it on: a run takes tensors that the application has prepared. Since ABI 1.1.
#ifndef TENON_METADATA_H
#define TENON_METADATA_H

#include <tenon/status.h>

/// Numbers: one for all channels, or one for each in the input's order. The input's real value is
/// (x - mean) / std, where x is a pixel from 0 to 255.
#define TN_METADATA_MEAN "mean"
#define TN_METADATA_STD "std"
/// Text: "RGB", "BGR" or "grey".
#define TN_METADATA_COLOURS "colours"
/// One number, in Hz. The input is a waveform.
#define TN_METADATA_SAMPLE_RATE "sample_rate"

/// The `input` of an entry that the file does not tie to one input.
#define TN_ANY_INPUT UINT32_MAX

/// One entry. A reader may add keys of its own, which start with its id and a dot.
typedef struct tn_metadata {
    uint32_t struct_size;
    uint32_t input;  ///< An index into the model's inputs, or `TN_ANY_INPUT`.
    const char* key;
    const char* text;  ///< NULL for an entry of numbers.
    const double* numbers;
    size_t number_count;
} tn_metadata;

#endif
