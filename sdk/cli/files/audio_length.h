/// The length of an audio file. libsndfile reads what it finds, and says nothing of what is
/// missing.
#ifndef TENON_CLI_FILES_AUDIO_LENGTH_H
#define TENON_CLI_FILES_AUDIO_LENGTH_H

#include "files/file.h"

/// False if the file ends before its headers say. That cannot be known of every stream, and only
/// the decoder can tell for FLAC.
///
/// A program that streams a WAV or MP3 file cannot go back to write its length, so this rewrites
/// `file` with one by which libsndfile reads it all. It drops ID3 tags from the start.
bool audio_settle_length(file_contents* file);

#endif
