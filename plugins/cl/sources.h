/// What the build embeds.
#ifndef TENON_CL_SOURCES_H
#define TENON_CL_SOURCES_H

typedef struct ocl_source {
    const char* kernel;  ///< NULL ends the table.
    const char* text;
} ocl_source;

extern const ocl_source ocl_sources[];
extern const char ocl_shipped_tuning[];

#endif
