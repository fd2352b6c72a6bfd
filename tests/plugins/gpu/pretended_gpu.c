/// Preloaded, it makes /dev seem to have NVIDIA's file.
#include <glob.h>
#include <string.h>

int glob(const char* pattern, int flags, int (*errfunc)(const char*, int), glob_t* pglob) {
    (void)flags;
    (void)errfunc;
    *pglob = (glob_t){0};
    return strcmp(pattern, "/dev/nvidiactl") == 0 ? 0 : GLOB_NOMATCH;
}
