/// Usage: gpu-presence ROOT. Exits with 0 if that file tree shows a GPU, and with 1 if not.
#include "presence.h"

int main(int argc, char** argv) {
    tn_message why;
    return argc == 2 ? gpu_probe_tree(argv[1], &why) != TN_OK : 2;
}
