/// OpenCL's header, and its errors as statuses.
#ifndef TENON_CL_RESULT_H
#define TENON_CL_RESULT_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <tenon/plugin.h>

/// Turns an OpenCL error into a status, with a message that says what could not be done.
tn_status ocl_check(cl_int error, const char* action, tn_message* why);

#endif
