/// Whether an audio file ends before its header says. libsndfile reads what is there in silence.
#ifndef TENON_CLI_FILES_AUDIO_LENGTH_H
#define TENON_CLI_FILES_AUDIO_LENGTH_H

#include "files/file.h"

/// False also where it cannot be known, as for a stream of unknown length, and for FLAC, which
/// only its decoder can tell.
bool audio_is_truncated(const file_contents* file);

/// A program that streams a WAV file cannot go back to write its length. Where it has left zero
/// there, this writes the value that means "to the end".
void audio_mend_streamed(file_contents* file);

/// The bytes before the sound that an ID3 tag and its padding take.
size_t audio_tag_size(const file_contents* file);

#endif
