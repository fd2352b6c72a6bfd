/// A library that the dynamic loader finds only where a test has copied it.
__attribute__((visibility("default"))) float absent_offset(void);

float absent_offset(void) {
#ifdef REBUILT
    return 4;
#else
    return 3;
#endif
}
