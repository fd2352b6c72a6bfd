# Scalar code that ref and the CPU backends share. Its headers are included as "scalar/NAME.h".
add_library(tenon-scalar STATIC cache.c check.c debug.c detection.c range.c ranking.c roi_align.c
                                rows.c suppression.c)
target_include_directories(tenon-scalar PUBLIC ..)
target_link_libraries(tenon-scalar PUBLIC Tenon::kit)
