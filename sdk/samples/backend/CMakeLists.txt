# `tenon new` writes template/, with sample.c or with primitives/, and puts the new id in place of
# theirs.
tenon_add_plugin(sample DIRECTORY ${TENON_EXAMPLE_DIRECTORY} SOURCES sample.c)

file(GLOB sources CONFIGURE_DEPENDS primitives/*.c)
tenon_add_plugin(sample-primitives DIRECTORY ${TENON_EXAMPLE_DIRECTORY} SOURCES ${sources})
