/// A library that the dynamic loader cannot find.
__attribute__((visibility("default"))) float absent_offset(void);

float absent_offset(void) {
    return 3;
}
